"""What the reports on bits are given: a run's settings, and its records by task."""

from dataclasses import dataclass, field
from functools import cached_property

from biasbound.laws.sampled import FEWEST_FOR_A_RANGE
from biasbound.laws.stored import law_from_record
from biasbound.pipeline.stages.task_file import TaskRecord
from biasbound.report.sheet import Sheet
from biasbound.report.table import NOT_RUN, Cell, departure_notes, titled
from biasbound.studies.table1.loss_records import LimitLaws
from biasbound.studies.table1.records import DescentBits, KernelBits, NetworkBits, NetworkRanges
from biasbound.studies.table1.report.cells import RANGE_NOTE, RESAMPLING_NOTE, bits
from biasbound.studies.table1.resampling import Resampled


@dataclass(frozen=True)
class _Settings:
    titles: dict[str, str]  # of every task, switched on or not, in the order of the rows
    notes: dict[str, str] = field(default_factory=dict)  # by task
    departures: dict[str, list[str]] = field(
        default_factory=dict
    )  # from the reference run, by section
    unavailable: list[str] = field(default_factory=list)  # tasks whose download failed
    table2_only: list[str] = field(default_factory=list)  # tasks that run, but not for this report


class Run:
    def __init__(self, sheet: Sheet) -> None:
        self.sheet, self._settings = sheet, sheet.settings_as(_Settings)
        self.titles = self._settings.titles

    @cached_property
    def tasks(self) -> dict[str, TaskRecord]:
        return self.sheet.records("task", TaskRecord)

    @cached_property
    def kernels(self) -> dict[str, KernelBits]:
        return self.sheet.records("kernel", KernelBits)

    @cached_property
    def descents(self) -> dict[str, DescentBits]:
        return self.sheet.records("descent", DescentBits)

    @cached_property
    def networks(self) -> dict[str, NetworkBits]:
        return self.sheet.records("network", NetworkBits)

    @cached_property
    def ranges(self) -> dict[str, NetworkRanges]:
        return self.sheet.records("ranges", NetworkRanges)

    @cached_property
    def limits(self) -> dict[str, LimitLaws]:
        return self.sheet.records("limits", LimitLaws)

    @cached_property
    def standardised(self) -> dict[str, NetworkBits]:
        return self.sheet.records("standardised", NetworkBits)

    @cached_property
    def network_fits(self) -> dict[str, Resampled]:
        return self.sheet.records("network_fits", Resampled)

    @cached_property
    def standardised_fits(self) -> dict[str, Resampled]:
        return self.sheet.records("standardised_fits", Resampled)

    @cached_property
    def descent_fits(self) -> dict[str, Resampled]:
        return self.sheet.records("descent_fits", Resampled)

    def is_resolved(self, task: str) -> bool:
        """The exact solver's verdict on all points, which stands for that on fewer too."""
        return task not in self.kernels or self.kernels[task].estimate.is_resolved

    def exact_cell(self, task: str, value: float) -> Cell:
        """The kernel space's exact bits on some of the task's points."""
        return bits(value) if self.is_resolved(task) else Cell("unresolved")

    def limit_cell(self, task: str, space: str, target: float) -> Cell | None:
        """The exact bits of the "network" at infinite width, or of the fitted "kernel"."""
        if (laws := self.limits.get(task)) is None:
            return None
        return bits(law_from_record(getattr(laws, space)).bits(target))

    def unfitted_notes(self) -> list[str]:
        """On the ranges, and on the laws at infinite width."""
        notes = [RANGE_NOTE] if self.ranges else []
        lacking = [
            title
            for task, title in self.titles.items()
            if task in self.ranges
            and self.ranges[task].with_outputs
            < min(FEWEST_FOR_A_RANGE, len(self.networks[task].losses))
        ]
        if lacking:
            notes.append(
                f"The networks of {', '.join(lacking)} were stored without their outputs, so they "
                "are only counted. For a range, train them again with --forcerun networks."
            )
        sizes = {
            f"{laws.n_train:,} training and {laws.n_test:,} test" for laws in self.limits.values()
        }
        if sizes:
            notes.append(
                "The network at infinite width and the fitted Gaussian kernel have their scale and "
                "noise, and the kernel its bandwidth, fitted to the training points. Both use each "
                f"task's first {' or '.join(sorted(sizes))} points. Bits grow with the test "
                "points, so compare these two only with each other."
            )
        return notes

    def departure_notes(self, *sections: str) -> list[str]:
        return departure_notes([line for at in sections for line in self._settings.departures[at]])

    @property
    def interval_brackets(self) -> str:
        """For a caption, which must tell them from any square ones."""
        return "round brackets" if self.resampling_notes() else "brackets"

    def resampling_notes(self) -> list[str]:
        return [RESAMPLING_NOTE] if self.network_fits or self.descent_fits else []

    def task_notes(self) -> list[str]:
        notes = []
        elsewhere = self._settings.table2_only
        enabled = {*self.tasks, *self._settings.unavailable, *elsewhere}
        if absent := [title for name, title in self.titles.items() if name not in enabled]:
            notes.append(f"Not run, being switched off in the config: {', '.join(absent)}.")
        if elsewhere:
            notes.append(
                f"Run for Table 2 only: {', '.join(map(self.titles.__getitem__, elsewhere))}."
            )
        for name, title in self.titles.items():
            loaded = self.tasks[name].notes if name in self.tasks else ()
            notes += titled(title, [*loaded, self._settings.notes.get(name)])
        return notes

    def why_absent(self, task: str) -> str:
        """The cell for a result that the task does not have."""
        return "download failed" if self.is_unavailable(task) else NOT_RUN

    def is_unavailable(self, task: str) -> bool:
        return task in self._settings.unavailable


@dataclass(frozen=True)
class PublishedBits:
    """A row of the paper's Table 1. Whole numbers stay whole, as they were printed."""

    target: float | None = None
    test_points: int | None = None
    upper_bound: int | float | None = None
    kernel: int | float | None = None
    network: int | float | None = None
