"""Does the order of architectures by bits predict their order when they are really trained?

    python benchmarks/usefulness.py FOLDER [--pretrained] [--device cuda]

Each architecture is scored on a task's first test points, then trained, and tested on the others.
The tables go to FOLDER. So does each finished architecture, and a later call with the same
settings goes on from there. Datasets come from $BIASBOUND_MIRROR, or else from their hosts.
At a size that takes seconds and no download:

    python benchmarks/usefulness.py FOLDER --tasks mnist-5k=0.9 --spaces linear mlp-1 mlp \\
        --train 200 --scored 20 --test 100 --width 16 --epochs 2 --runs 1
"""

import argparse
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.stats import kendalltau
from torch import Tensor, nn

from biasbound import load_task
from biasbound.laws.estimate import Estimate
from biasbound.pipeline.failures import plain_failures
from biasbound.report.sheet import Sheet, draw_report
from biasbound.report.spaces.cells import bits_cell, warnings_of
from biasbound.report.table import Cell, Row, Table, departure_notes, exactly, number, titled, whole
from biasbound.spaces.fitted.architectures import FILTER_SIDE, channels_first, pooling
from biasbound.spaces.fitted.evidence import best_evidence, spectrum_of
from biasbound.spaces.fitted.features import features_of
from biasbound.spaces.fitted.pretrained import PretrainedFeatures
from biasbound.spaces.fitted.space import FittedSpace
from biasbound.spaces.zoo.trainer import Factory, train_model
from biasbound.support.errors import SettingError
from biasbound.support.records import RECORD, data_digest, read_typed, write_record
from biasbound.support.torch_state import seeded_globally, solver_context
from biasbound.tasks.task import Task

_RESNET = {"features": "timm/resnet18.a1_in1k", "architecture": "linear"}
SPACES: dict[str, tuple[str, dict[str, Any]]] = {
    "linear": ("Linear", {"architecture": "linear"}),
    "mlp-1": ("MLP, depth 1", {"architecture": "mlp", "depth": 1}),
    "mlp": ("MLP, depth 3", {"architecture": "mlp"}),
    "mlp-8": ("MLP, depth 8", {"architecture": "mlp", "depth": 8}),
    "cnn-0": ("CNN, depth 0", {"architecture": "cnn", "depth": 0}),
    "cnn": ("CNN, depth 2", {"architecture": "cnn"}),
    "resnet-32": ("Linear on ResNet-18, 32 px", {**_RESNET, "pixels": 32}),
    "resnet-64": ("Linear on ResNet-18, 64 px", {**_RESNET, "pixels": 64}),
    "resnet": ("Linear on ResNet-18", _RESNET),
    "resnet-mlp": ("MLP on ResNet-18", {**_RESNET, "architecture": "mlp"}),
}
_SIZES = {
    "train": (4000, "at most so many of a task's first training points"),
    "test": (10_000, "and of its test points"),
    "scored": (1000, "of which the first so many give the scores and choose the learning rate"),
    "width": (512, "of the trained networks"),
    "epochs": (30, "of each training"),
    "batch_size": (128, "of each step"),
    "runs": (3, "trainings of each architecture"),
}
_CACHED_IMAGES = 4
_WITH_UNITS = {
    "Mean's accuracy": "Mean's accuracy (%)",
    "Marginal likelihood": "ln marginal likelihood per target value",
}
_FEWEST_RANKED = 3


@dataclass(frozen=True)
class Candidate:
    """Scores that might predict how well an architecture trains, and how well it did."""

    bits: list[Estimate]  # at the task's accuracy, and for no error
    mean_accuracy: float
    log_likelihood: float
    logme: float
    learning_rate: float
    trained_accuracies: list[float]  # of each run, on the other test points


@dataclass(frozen=True)
class Usefulness:
    n_train: int
    n_scored: int  # test points behind the scores
    n_other: int
    candidates: dict[str, Candidate]


@dataclass(frozen=True)
class _Shown:
    titles: dict[str, str]  # of the tasks
    spaces: dict[str, str]  # their titles
    pretrained: list[str]  # the spaces on pretrained features
    candidates: list[str]  # in order
    notes: dict[str, str]  # by task
    departures: dict[str, list[str]]  # from the defaults, under "usefulness"


def measure(folder: Path, task: Task, names: Sequence[str], settings: Mapping[str, Any]) -> None:
    """Write the task's record to `folder`. Candidates that are there already are kept."""
    task = task.subset(min(settings["train"], task.n_train), min(settings["test"], task.n_test))
    if task.classes is None or (scored := settings["scored"]) >= task.n_test:
        raise SettingError(
            f"the test needs classes, and more than the {settings['scored']:,} scored test points, "
            f"but {task.name} is a {task.kind} with {task.n_test:,}"
        )
    candidates = {}
    for name in names:
        described = SPACES[name][1]
        saved = folder / f"{name}-{data_digest([described, settings])[:16]}.json"
        if not saved.exists():
            print(f"{task.name}: {name}", flush=True)
            write_record(saved, "candidate", _candidate(described, task, settings))
        candidates[name] = read_typed(saved, Candidate)
    record = Usefulness(task.n_train, scored, task.n_test - scored, candidates)
    write_record(folder / RECORD, "usefulness", record)


def _candidate(described: Mapping[str, Any], task: Task, settings: Mapping[str, Any]) -> Candidate:
    arguments, seed, device = dict(described), settings["seed"], settings["device"]
    if name := arguments.pop("features", None):
        model = PretrainedFeatures(name, arguments.pop("pixels", None), device=device)
        train, test = model(task.x_train), model(task.x_test)
        task = Task(train, task.y_train, test, task.y_test, task.kind, classes=task.classes)
        arguments["standardise"] = False
    if arguments["architecture"] == "cnn":
        arguments["seed"] = seed  # of its filters
    space = FittedSpace(**arguments, device=device)
    law = space.loss_law(task.subset(test=settings["scored"]))
    bits = [law.accuracy_bits(accuracy, seed) for accuracy in (settings["accuracy"], 1.0)]

    filters = space.settings.get("filters")
    factory = counterpart(space.settings.get("depth", 0), settings["width"], filters)
    first, others = _for_training(task, settings["scored"], bool(filters))

    def accuracy(on: Task, rate: float, run: int) -> float:
        recipe = {name: settings[name] for name in ("epochs", "batch_size")}
        more: dict[str, Any] = {
            "precision": "float32",
            "threads": torch.get_num_threads(),
            "device": device,
        }
        trained = train_model(factory, on, seed, run, learning_rate=rate, **recipe, **more)
        assert trained.error_rate is not None
        return 1 - trained.error_rate

    rate = max(settings["learning_rates"], key=lambda rate: accuracy(first, rate, 0))
    trained = [accuracy(others, rate, run) for run in range(1, settings["runs"] + 1)]

    with seeded_globally(seed, space.device):
        untrained: Any = factory(first.x_train.shape[1:], task.outputs)
    # LogME scores frozen features: a linear head's are its inputs, as they are.
    frozen = task.x_train
    if len(untrained) > 2:
        frozen = features_of(untrained[:-1].to(space.device), first.x_train)
    score = logme(frozen, task.targets_train, space.device)
    return Candidate(bits, law.mean_accuracy, law.details["log_likelihood"], score, rate, trained)


def _for_training(task: Task, scored: int, as_images: bool) -> tuple[Task, Task]:
    """With the scored test points and with the others. Inputs are centred, and of deviation 1."""
    train, test = (channels_first(x) if as_images else x for x in (task.x_train, task.x_test))
    centre = train.mean() if as_images else train.mean(axis=0)
    deviation = (train - centre).std()
    train, test = (((x - centre) / deviation).astype(np.float32) for x in (train, test))
    first, others = (
        Task(train, task.y_train, test[rows], task.y_test[rows], classes=task.classes)
        for rows in (slice(scored), slice(scored, None))
    )
    return first, others


class _Convolved(nn.Sequential):
    """A CPU takes a few images at a time, so that their maps stay in its cache."""

    def forward(self, input: Tensor) -> Tensor:
        layers, parts = super().forward, [input] if input.is_cuda else input.split(_CACHED_IMAGES)
        return torch.cat([layers(x.contiguous(memory_format=torch.channels_last)) for x in parts])


def counterpart(depth: int, width: int, filters: int | None = None) -> Factory:
    """`depth` ReLU layers and a linear one, after a convolution and pooling if it has `filters`."""

    def build(input_shape: tuple[int, ...], outputs: int) -> nn.Module:
        layers: list[nn.Module] = [nn.Flatten()]
        inputs = math.prod(input_shape)
        if filters:
            windows, strides, positions = pooling(input_shape)
            pool = nn.AvgPool2d(windows, strides, ceil_mode=True)  # type: ignore[arg-type]
            front = _Convolved(nn.Conv2d(input_shape[0], filters, FILTER_SIDE), nn.ReLU(True), pool)
            layers.insert(0, front.to(memory_format=torch.channels_last))
            inputs = filters * positions
        for _ in range(depth):
            layers += nn.Linear(inputs, width), nn.ReLU()
            inputs = width
        return nn.Sequential(*layers, nn.Linear(inputs, outputs))

    return build


def logme(features: np.ndarray, targets: np.ndarray, device: torch.device) -> float:
    """The ln evidence of a Bayesian linear model for each point, averaged over the outputs.

    Each output has its own precisions of the weights and of the noise, which maximise it.
    """
    with solver_context(device):
        x = torch.from_numpy(features.reshape(len(features), -1)).to(device, torch.float64)
        values, squares = spectrum_of(x @ x.T, torch.from_numpy(targets).to(x))
    return float(np.mean([best_evidence(values, s[:, None], 1).log_likelihood for s in squares.T]))


# Each is higher for a better architecture.
_SCORES: dict[str, Callable[[Candidate], float]] = {
    "Bits at the target": lambda each: -each.bits[0].bits,
    "Bits for no error": lambda each: -each.bits[1].bits,
    "LogME": lambda each: each.logme,
    "Mean's accuracy": lambda each: each.mean_accuracy,
    "Marginal likelihood": lambda each: each.log_likelihood,
}


def draw(sheet: Sheet) -> None:
    shown, tested = sheet.settings_as(_Shown), sheet.records("usefulness", Usefulness)
    notes = departure_notes(shown.departures["usefulness"])
    for task in tested:
        said = [*sheet.record(f"task/{task}")["notes"], shown.notes.get(task)]
        notes += titled(shown.titles[task], said)
    by_title = {shown.titles[task]: record for task, record in tested.items()}
    spaces = {name: shown.spaces[name] for name in shown.candidates}
    sheet.table("usefulness", ranks(by_title, shown.pretrained, notes))
    sheet.table("usefulness_scores", scores(by_title, spaces, notes))


def ranks(tasks: Mapping[str, Usefulness], pretrained: Collection[str], notes: list[str]) -> Table:
    rows: list[Row] = []
    for title, record in tasks.items():
        groups = {"All": list(record.candidates.values())}
        on_pixels = [each for name, each in record.candidates.items() if name not in pretrained]
        if _FEWEST_RANKED <= len(on_pixels) < len(record.candidates):
            groups["Not pretrained"] = on_pixels
        for group, candidates in groups.items():
            taus = (_tau(list(map(score, candidates)), candidates) for score in _SCORES.values())
            rows.append([title, group, whole(len(candidates)), *taus])
    return Table(
        "Kendall's tau between the order of architectures by each score and their order when "
        "trained: 1 is the same order, and 0 no relation. In brackets, its range over single runs.",
        ("Task", "Spaces", "Count", *_SCORES),
        rows,
        [
            "Among n architectures, one swapped pair moves tau by 4 / (n (n - 1)): 0.04 for 10, "
            "and 0.13 for 6. Differences of a pair or two say little.",
            "Bits and the mean hypothesis's accuracy use some test points, and the trained "
            "networks are tested on the others. LogME and the marginal likelihood use training "
            "points only. LogME scores what the last layer takes, before training.",
            *_collapses(tasks),
            *notes,
        ],
        keys=("Task", "Spaces", "Count"),
        compared=("Bits at the target", "LogME"),
    )


def scores(tasks: Mapping[str, Usefulness], spaces: Mapping[str, str], notes: list[str]) -> Table:
    rows: list[Row] = []
    for title, record in tasks.items():
        for name, space in spaces.items():
            each = record.candidates[name]
            trained = 100 * np.array(each.trained_accuracies)
            spread = f" ({trained.min():.2f} to {trained.max():.2f})" * (len(trained) > 1)
            scored = each.logme, 100 * each.mean_accuracy, each.log_likelihood
            result = Cell(f"{trained.mean():.2f}{spread}", float(trained.mean()))
            cells = [*map(bits_cell, each.bits), *map(number, scored), exactly(each.learning_rate)]
            rows.append([title, space, *cells, result])
    sizes = [
        f"{title}: {record.n_train:,} training points, {record.n_scored:,} test points for the "
        f"scores and the learning rate, and {record.n_other:,} others for the trained accuracy. "
        f"The target is {100 * next(iter(record.candidates.values())).bits[0].target:g}%."
        for title, record in tasks.items()
    ]
    columns = [_WITH_UNITS.get(name, name) for name in _SCORES]
    return Table(
        "The scores behind Kendall's tau, and the accuracy of each architecture when trained at a "
        "finite width by AdamW on the squared error: the mean of its runs, and their range.",
        ("Task", "Space", *columns, "Learning rate", "Trained accuracy (%)"),
        rows,
        [*sizes, *_collapses(tasks), *notes],
    )


def _collapses(tasks: Mapping[str, Usefulness]) -> list[str]:
    return [
        f"{title}, {name}: {line}"
        for title, record in tasks.items()
        for name, each in record.candidates.items()
        for line in warnings_of(each.bits)
    ]


def _tau(scores: list[float], candidates: Sequence[Candidate]) -> Cell:
    runs = np.array([each.trained_accuracies for each in candidates])
    tau, *singles = (kendalltau(scores, of).statistic for of in (runs.mean(axis=1), *runs.T))
    if math.isnan(tau):
        return Cell("undefined")
    low, high = float(np.min(singles)), float(np.max(singles))
    spread = f" ({low:.2f} to {high:.2f})" * (len(singles) > 1)
    return Cell(f"{tau:.2f}{spread}", float(tau), {"lowest": low, "highest": high})


def _target(text: str) -> tuple[str, float]:
    task, _, accuracy = text.partition("=")
    if not 0 < float(accuracy or 0) <= 1:
        raise argparse.ArgumentTypeError("write a task and its accuracy, as in mnist=0.99")
    return task, float(accuracy)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    targets = [("mnist", 0.99), ("fashion-mnist", 0.92), ("cifar10", 0.9)]
    parser.add_argument("--tasks", nargs="+", type=_target, default=targets, metavar="TASK=TARGET")
    parser.add_argument("--spaces", nargs="+", choices=SPACES, metavar="SPACE")
    parser.add_argument(
        "--pretrained", action="store_true", help="add the spaces that need timm and a download"
    )
    for name, (default, meaning) in _SIZES.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=default, help=meaning)
    parser.add_argument("--learning-rates", nargs="+", type=float, default=[3e-4, 1e-3, 3e-3])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="auto")
    return parser


def main(words: Sequence[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(words)
    pretrained = [name for name, (_, described) in SPACES.items() if "features" in described]
    names = options.spaces or [n for n in SPACES if options.pretrained or n not in pretrained]
    sizes = {key: getattr(options, key) for key in (*_SIZES, "learning_rates", "seed")}
    inputs = {}
    for name, accuracy in options.tasks:
        task, folder = load_task(name), options.folder / "records" / name
        measure(folder, task, names, {**sizes, "accuracy": accuracy, "device": options.device})
        write_record(folder / "task" / RECORD, "task", {"notes": task.notes})
        inputs |= {f"usefulness/{name}": folder, f"task/{name}": folder / "task"}
    departures = [
        f"{key} = {value} (default: {parser.get_default(key)})"
        for key, value in sizes.items()
        if value != parser.get_default(key)
    ]
    shown = _Shown(
        titles={name: name for name, _ in options.tasks},
        spaces={name: title for name, (title, _) in SPACES.items()},
        pretrained=pretrained,
        candidates=names,
        notes={},
        departures={"usefulness": departures},
    )
    draw_report(draw, options.folder, vars(shown), inputs)
    print((options.folder / "usefulness.md").read_text(encoding="utf-8"))


if __name__ == "__main__":
    with plain_failures():
        main()
