"""What the studies' tests share: checks of published records, raw numbers and figures."""

import numpy as np
import pandas as pd

from biasbound.report.sheet import draw_report
from biasbound.support.records import RECORD, read_record, read_typed, write_record
from tests.report.conftest import REFERENCE
from tests.workflow.commands import ROOT

TASKS = ("pendulum", "mnist", "cifar10", "omniglot")


def assert_records_are_whole(rule, kind, folder):
    """Each published record of the rule is read as `kind` and written again, with nothing lost."""
    paths = list(REFERENCE.glob(f"records/{rule}/*/{RECORD}"))
    assert paths
    for path in paths:
        write_record(folder / RECORD, rule, read_typed(path, kind))
        _assert_holds(read_record(folder / RECORD), read_record(path))


def _assert_holds(new, old):
    if isinstance(old, dict):
        for key in old:
            _assert_holds(new[key], old[key])
    else:
        assert repr(new) == repr(old)


def by_task(panels, report, tasks=TASKS):
    """Each task with its panel, which must bear its title."""
    for task, panel in zip(tasks, panels, strict=True):
        assert panel.get_title().startswith(report.settings["titles"][task])
        yield task, panel


def labelled(panel, label):
    (artist,) = (each for each in (*panel.lines, *panel.patches) if each.get_label() == label)
    return artist


def assert_line(line, x, y):
    np.testing.assert_allclose(line.get_xydata(), np.column_stack([x, y]), rtol=1e-12)


def assert_level(line, x=None, y=None):
    assert set(line.get_ydata() if x is None else line.get_xdata()) == {y if x is None else x}


def assert_stairs(patch, heights, edges):
    np.testing.assert_allclose(patch.get_data().values, heights, rtol=1e-12)
    np.testing.assert_allclose(patch.get_data().edges, edges, rtol=1e-12)


def assert_band(band, x, low, high):
    (outline,) = band.get_paths()
    corners = {*zip(x, low, strict=True), *zip(x, high, strict=True)}
    assert set(map(tuple, outline.vertices)) == corners


def assert_histogram(panel, histogram, curves):
    assert_stairs(labelled(panel, "Losses"), histogram["heights"], histogram["edges"])
    assert panel.get_xscale() == ("log" if histogram["log"] else "linear")
    assert len(panel.lines) == len(curves)
    for key, label in curves.items():
        assert_line(labelled(panel, label), histogram["grid"], histogram["densities"][key])


def tidy_frame(report, folder, inputs):
    file = f"{report.__name__}.csv"
    settings = {"seed": 7, "task": "mnist", "choices_exponent": 3, "designs_exponent": 0}
    draw_report(report, folder, {**settings, "label": "Cut"}, inputs, [file])
    return pd.read_csv(folder / file)


def stored(root, records):
    for label, record in records.items():
        write_record(root / label / RECORD, "test", record)
    return {label: root / label for label in records}


def published_table(table):
    return pd.read_csv(REFERENCE / f"{table}.csv")


def assert_columns_are_documented(report, folder):
    """A file without rows has the columns that the manual lists."""
    frame, manual = tidy_frame(report, folder, {}), (ROOT / "docs/workflow.md").read_text()
    listed = manual.split(f"### {report.__name__}.csv")[1].split("###")[0]
    assert len(frame) == 0 < len(frame.columns)
    assert frame.columns[-1] == "label"
    for column in frame.columns[:-1]:
        assert f"{column.removeprefix('theorem13')}`" in listed


def assert_model_curve(panel, space, marks):
    """`marks` are the targets and bits of the models, by title."""
    targets, bits, low, high = space["by_target"].values()
    assert_line(labelled(panel, "Fitted law"), targets, bits)
    assert_band(*panel.collections, targets, low, high)
    assert_level(labelled(panel, "Best network"), x=min(space["losses"]))
    assert len(panel.lines) == 2 + len(marks)
    for title, (target, bits) in marks.items():
        assert_line(labelled(panel, title), [target], [bits])
