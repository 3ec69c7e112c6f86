"""Settings of the sparse bound's study, the jobs that they ask for, and those jobs' costs."""

from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from biasbound.certificates.oracles.registry import ORACLES
from biasbound.pipeline.config.run import Config
from biasbound.pipeline.config.section import (
    Count,
    NonNegative,
    Positive,
    SampleSize,
    Section,
    Share,
    TaskStudy,
    Whole,
)
from biasbound.pipeline.plan import Cost
from biasbound.studies.bounds.records import Design

Counts = Annotated[tuple[Count, ...], Field(min_length=1)]
Hidden = Annotated[tuple[Count, ...], Field(min_length=1, max_length=2)]
Layer = Annotated[Count, Field(le=3)]
Penalty = Literal["squared", "unsquared", "proximal"]

RIVALS = ("global", "jacobian", "sparse")  # each gets candidates of its own
_INPUTS = 784
_PRODUCTS_A_MINUTE = 1.5e12


class PublishedRecipe(Section):
    steps: Count = 5000
    batch_size: Count = 100
    learning_rate: Positive = 0.01


class PriorRecipe(Section):
    steps: Count = 1500
    batch_size: Count = 128
    learning_rate: Positive = 0.1
    jitter: NonNegative = 0.7
    penalty: NonNegative = 1e-5


class FineTuning(Section):
    steps: Count = 200
    batch_size: Count = 1000
    temperature: Positive = 0.04
    near: Annotated[Positive, Field(le=1)] = 0.125
    weight: NonNegative = 0.002
    cleared: Share = 0.8


class FromRandom(FineTuning):
    temperature: Positive = 0.5
    near: Annotated[Positive, Field(le=1)] = 1.0
    weight: NonNegative = 0.05
    cleared: Share = 0.5


class Candidate(Section):
    layer: Layer
    slack: NonNegative = 0.03
    active: tuple[Share | None, Share | None] = (None, None)


class Activity(Section):
    width: Count = 300
    shares: tuple[Share, ...] = (0.15, 0.06, 0.03)
    layers: Annotated[tuple[Layer, ...], Field(min_length=1)] = (1, 2)
    dense_shares: Annotated[tuple[Annotated[Positive, Field(le=1)], ...], Field(min_length=1)] = (
        1.0,
        0.6,
        0.35,
    )


class DrawnTraining(Section):
    steps: Count = 1000
    draws: Count = 4


class BoundsConfig(TaskStudy):
    delta: Share = 0.05
    choices_exponent: Annotated[Whole, Field(le=200)] = 30
    designs_exponent: Whole = 3000
    discrete: bool = False
    oracles: tuple[str, ...] = (*RIVALS, "gradient")
    prior_points: Counts = (3000, 5000)
    sizes: Annotated[tuple[SampleSize, ...], Field(min_length=1)] = tuple(
        range(11000, 55001, 11000)
    )
    seeds: Count = 3
    width: Count = 100
    improvements: Annotated[tuple[Share, ...], Field(min_length=1)] = (0.2, 0.05)
    most_error: Share = 0.2
    candidates: Annotated[tuple[Candidate, ...], Field(min_length=1)] = (
        Candidate(layer=1),
        Candidate(layer=2, slack=0.01),
        Candidate(layer=2),
        Candidate(layer=2, slack=0.1),
        Candidate(layer=2, active=(None, 0.1)),
        Candidate(layer=3),
    )
    activity: Activity = Activity()
    drawn: DrawnTraining | None = DrawnTraining()
    stable: PriorRecipe = PriorRecipe()
    fine_tuning: FineTuning = FineTuning()
    from_random: FromRandom = FromRandom()
    published: PublishedRecipe = PublishedRecipe()

    @property
    def confidence(self) -> dict[str, Any]:
        """What a certifying job is told. `discrete` enters its key only where it is set."""
        return self.pick("delta", "choices_exponent", *["discrete"] * self.discrete)

    @field_validator("oracles")
    @classmethod
    def _oracles_exist(cls, oracles: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := set(oracles) - set(ORACLES):
            raise ValueError(f"{min(unknown)!r} is not one of {', '.join(ORACLES)}")
        if "sparse" not in oracles:
            raise ValueError("the figures need the oracle 'sparse'")
        return tuple(name for name in ORACLES if name in ("global", *oracles))


class Contest:
    """The settings of each job of the comparison, by its name."""

    def __init__(self, section: BoundsConfig, first_seed: int) -> None:
        self._section = section
        self.candidates: dict[str, dict[str, Any]] = {}
        self.activity: dict[str, dict[str, Any]] = {}
        self.curves: dict[str, dict[str, Any]] = {}
        self.drawn: dict[str, dict[str, Any]] = {}
        self.pools: dict[str, list[str]] = {}  # the jobs among whose candidates a curve chooses
        for seed in range(first_seed, first_seed + section.seeds):
            for start, points in (("random", 0), ("pretrained", max(section.prior_points))):
                self._add_start(f"{start}-seed-{seed}", points, seed)
            self._add_activity(seed)

    @property
    def claims(self) -> int:
        """One for each prior, sample and theorem. The rivals share a theorem."""
        section = self._section
        theorems = 2 + len(set(section.oracles) - set(RIVALS))  # with the hold-out bound
        priors = section.seeds + sum(
            bool(design["prior_points"])
            for job in self.candidates.values()
            for design in job["designs"]
        )
        others = sum(2 * len(job["designs"]) for job in self.activity.values())
        others += len(self.drawn) * (len(section.sizes) + 1)
        return priors * len(section.sizes) * theorems + others

    def _add_start(self, name: str, points: int, seed: int) -> None:
        section, sizes = self._section, sorted(set(self._section.sizes))
        shape: dict[str, Any] = {"width": section.width, "prior_points": points}
        # The random start is not trained, so only the layer tells its candidates apart.
        kinds = [dict(each) if points else {"layer": each.layer} for each in section.candidates]
        self.pools[name] = []
        for oracle in (each for each in RIVALS if each in section.oracles):
            designs = [Design(oracle=oracle, **shape, **kind) for kind in kinds]
            improvements = section.improvements if points else section.improvements[:1]
            self.pools[name].append(job := f"{name}-for-{oracle}")
            self.candidates[job] = self._trying(designs, improvements, section.oracles, seed)
        self.curves[name] = {
            **self._moving(points, seed),
            **section.pick("oracles"),
            "improvement": section.improvements[0],
            "sizes": sizes[:-1],
        }
        if section.drawn:
            training = section.drawn.model_dump()
            self.drawn[name] = {**self._shared(seed), **shape, "sizes": sizes, "training": training}

    def _add_activity(self, seed: int) -> None:
        """Dense priors learn from fewer and fewer points, so that one errs as each sparse one."""
        section, activity = self._section, self._section.activity
        points, slack = max(section.prior_points), Candidate(layer=2).slack
        shape: dict[str, Any] = {"width": activity.width, "slack": slack}
        sparse = [
            Design(
                oracle="sparse", prior_points=points, layer=layer, active=(share, share), **shape
            )
            for share in activity.shares
            for layer in activity.layers
        ]
        dense = [
            Design(oracle="global", prior_points=max(1, round(share * points)), layer=2, **shape)
            for share in activity.dense_shares
        ]
        if sparse:
            asked = section.improvements[:1], ("global", "sparse")
            self.activity[f"activity-seed-{seed}"] = self._trying([*dense, *sparse], *asked, seed)

    def _trying(
        self,
        designs: list[Design],
        improvements: tuple[float, ...],
        oracles: tuple[str, ...],
        seed: int,
    ) -> dict[str, Any]:
        return {
            **self._moving(designs[0].prior_points, seed),
            "designs": [asdict(design) for design in dict.fromkeys(designs)],
            "size": max(self._section.sizes),
            "improvements": list(dict.fromkeys(improvements)),
            "oracles": oracles,
        }

    def _moving(self, prior_points: int, seed: int) -> dict[str, Any]:
        section = self._section
        recipe = section.fine_tuning if prior_points else section.from_random
        return {**self._shared(seed), **section.pick("most_error"), "move": recipe.model_dump()}

    def _shared(self, seed: int) -> dict[str, Any]:
        section = self._section
        split = {"reserved": max(section.prior_points), "seed": seed}
        return {**split, **section.pick("stable"), **section.confidence}


class SparsityConfig(Section):
    """The experiments of Muthukumar and Sulam (2023)."""

    enabled: bool = True
    architectures: Annotated[tuple[Hidden, ...], Field(min_length=1)] = (
        (100,),
        (500,),
        (1000,),
        (100, 100),
        (500, 500),
    )
    penalty: Penalty = "unsquared"
    every_penalty_up_to: Count = 100
    size_step: Count = 2
    sample_share: Share = 0.85
    shrinkings: tuple[Annotated[NonNegative, Field(lt=1)], ...] = (0.01, 0.001, 0)
    ratio_widths: Counts = (50, 100, 500, 1000)
    perturbation: Positive = 1e-4


@dataclass(frozen=True)
class PenalisedJob:
    """The networks of one architecture and one prior, which is zero if it has no points."""

    hidden: tuple[int, ...]
    prior_points: int

    @property
    def name(self) -> str:
        return f"{'-'.join(map(str, self.hidden))}-prior-{self.prior_points}"


class SparsitySweep:
    def __init__(self, section: SparsityConfig, bounds: BoundsConfig) -> None:
        self._section, self._bounds = section, bounds
        self.sizes = sorted(set(bounds.sizes))
        self._few_sizes = sorted(self.sizes[:: -section.size_step])
        self.prior_points = min(bounds.prior_points)
        wanted = (*section.architectures, *((width, width) for width in section.ratio_widths))
        jobs = [PenalisedJob(hidden, count) for count in self._priors for hidden in wanted]
        # The paper's sizes would also follow if its prior took the rest of each subset.
        rest = self.sizes[-1] - self._sample(self.sizes[-1], self.prior_points)
        jobs += [PenalisedJob(section.architectures[0], rest)]
        self.penalised = {job.name: job for job in jobs}

    def networks(self, name: str) -> dict[str, dict[str, Any]]:
        """What a job of `penalised` trains, by name."""
        job, section = self.penalised[name], self._section
        is_listed = job.hidden in section.architectures
        has_curve = is_listed and job.prior_points in self._priors
        sizes = self._few_sizes if has_curve else self.sizes[-1:]
        wanted = [(section.penalty, size) for size in sizes]
        if is_listed and max(job.hidden) <= section.every_penalty_up_to:
            wanted += [(penalty, sizes[-1]) for penalty in get_args(Penalty)]
        prior = {"prior": "prior", "prior_points": job.prior_points}
        return {
            f"{penalty}-sample-{size}": {"recipe": penalty, "size": size, **prior}
            for penalty, subset in wanted
            for size in [self._sample(subset, job.prior_points)]
        }

    def work(self, name: str) -> dict[str, dict[str, Any]]:
        """What to compute for each of those networks."""
        job, section = self.penalised[name], self._section
        main = f"{section.penalty}-sample-{self._sample(self.sizes[-1], job.prior_points)}"
        is_listed = job.hidden in section.architectures
        shrinks = is_listed and job.prior_points > 0
        has_ratios = job.prior_points in self._priors and any(
            job.hidden == (width, width) for width in section.ratio_widths
        )
        return {
            network: {
                "theorem13": is_listed,
                "shrinkings": list(section.shrinkings) if shrinks and network == main else [],
                "perturbation": section.perturbation if has_ratios and network == main else None,
            }
            for network in self.networks(name)
        }

    @property
    def _priors(self) -> tuple[int, int]:
        return 0, self.prior_points

    def _sample(self, subset: int, prior_points: int) -> int:
        return max(2, round(self._section.sample_share * subset)) if prior_points else subset


class WithBounds(Config):
    bounds: BoundsConfig = BoundsConfig()
    sparsity: SparsityConfig = SparsityConfig()

    @property
    def union_bound(self) -> dict[str, int]:
        """What the reports count. MNIST shaped the recipe, which is fixed for other data."""
        loader = self.tasks[self.bounds.task].loader if self.runs(self.bounds) else None
        designs = self.bounds.designs_exponent if loader in ("mnist", "mnist-5k") else 0
        return {**self.bounds.pick("choices_exponent"), "designs_exponent": designs}

    def claims(self) -> int:
        """Those that the run's union bound covers. A study that shares it adds its own."""
        return Contest(self.bounds, self.seed).claims

    def check_certifiable(self, key: str, task: str) -> None:
        if (files := self.tasks[task].files) and (remedy := files.sample_dependence):
            raise ValueError(
                f"{key} is {task!r}, whose inputs are prepared from every training point, "
                f"so that a prior would depend on the sample: {remedy}"
            )

    @model_validator(mode="after")
    def _bounds_can_hold(self) -> Self:
        if not self.runs(self.bounds):
            return self
        self.check_certifiable("bounds.task", self.bounds.task)
        if (claims := self.claims()) > 10 ** (exponent := self.bounds.choices_exponent):
            raise ValueError(
                f"bounds.choices_exponent is {exponent}, but this run makes up to "
                f"{claims} claims that must hold at once: raise it"
            )
        return self


def candidates_cost(settings: dict[str, Any]) -> Cost:
    stable, minutes = settings["stable"], 0.0
    for design in settings["designs"]:
        hidden = (design["width"],) * 2
        prior = bool(design["prior_points"]) * stable["steps"] * stable["batch_size"]
        moves = len(settings["improvements"]) * _moving_points(settings, settings["size"])
        # The first layer's products are the largest, and its sub-matrices' norms are dear.
        minutes += _minutes(hidden, 6 * prior + moves * (3 if design["layer"] == 1 else 1))
    return _cost(hidden, settings["size"], minutes)


def curves_cost(section: BoundsConfig, settings: dict[str, Any]) -> Cost:
    hidden, points = (
        (section.width,) * 2,
        sum(_moving_points(settings, n) for n in settings["sizes"]),
    )
    return _cost(hidden, max(section.sizes), _minutes(hidden, 2 * points))


def drawn_cost(settings: dict[str, Any]) -> Cost:
    hidden, sizes = (settings["width"],) * 2, settings["sizes"]
    points = (len(sizes) + 1) * settings["training"]["steps"] * 5000
    return _cost(hidden, max(sizes), _minutes(hidden, points))


def penalised_training_cost(config: WithBounds, name: str) -> Cost:
    sweep, sgd = SparsitySweep(config.sparsity, config.bounds), config.bounds.published
    points = 2 * (len(sweep.networks(name)) + 1) * sgd.steps * sgd.batch_size
    hidden = sweep.penalised[name].hidden
    return _cost(hidden, sweep.sizes[-1], _minutes(hidden, points))


def greedy_search_cost(config: WithBounds, name: str) -> Cost:
    sweep = SparsitySweep(config.sparsity, config.bounds)
    points = 4 * (len(sweep.networks(name)) + len(config.sparsity.shrinkings)) * sweep.sizes[-1]
    hidden = sweep.penalised[name].hidden
    return _cost(hidden, sweep.sizes[-1], _minutes(hidden, points))


def _moving_points(settings: dict[str, Any], size: int) -> int:
    """As many as would take as long to pass through the network as one move and its bounds do."""
    return 2 * settings["move"]["steps"] * settings["move"]["batch_size"] + 25 * size


def _minutes(hidden: tuple[int, ...], points: int) -> float:
    return points * sum(a * b for a, b in pairwise((_INPUTS, *hidden))) / _PRODUCTS_A_MINUTE


def _cost(hidden: tuple[int, ...], size: int, minutes: float) -> Cost:
    megabytes = 1000 + size * (2000 + 2 * sum(hidden)) // 100_000
    return Cost(memory_mb=megabytes, gpu=True, core_minutes=Cost().core_minutes + minutes)
