"""The settings of Table 1, and what the default run asks of a machine."""

import pytest

from biasbound.pipeline import briefing
from biasbound.pipeline.hardware import Resources
from biasbound.pipeline.orders import Hardware, Orders
from tests.pipeline.stages.in_process import planned
from tests.studies.configs import DEFAULTS, assert_full_in_the_reference, checked, refusal
from tests.workflow.project import merged

SPACE = {"name": "a", "space": "mine:Space"}


def test_a_sweep_gives_a_column_for_each_combination_and_its_numbers_are_numbers():
    entry = {**SPACE, "settings": {"rate": "1e-3", "on": "cuda:0"}}
    entry["sweep"] = {"width": ["8", 16], "kind": ["a/b"]}
    columns = checked({"spaces": [entry]}).space_columns
    assert list(columns) == ["a-8-a_b", "a-16-a_b"]
    assert columns["a-8-a_b"].title == "a, width 8, kind a/b"
    assert columns["a-8-a_b"].settings == {"rate": 0.001, "on": "cuda:0", "width": 8, "kind": "a/b"}


def machine(memory_gb, card_gb=None):
    card_mb = card_gb and 900 * card_gb
    return Hardware("cuda" if card_gb else "cpu", [], 900 * memory_gb, 10, card_mb)


def test_svhn_is_in_table_2_only(default_plan):
    rules = {job.rule for job in default_plan.jobs if job.task == "svhn"}
    assert {"networks", "published_bits"} <= rules
    assert not any(rule.startswith(("kernel", "descent")) for rule in rules)
    table1 = next(job for job in default_plan.reports if job.rule == "draw_table1")
    assert table1.settings["table2_only"] == ["svhn"]
    assert not any("svhn" in label for label in table1.inputs)


def test_a_job_too_large_for_the_card_goes_to_the_cpu_with_a_note(default_plan):
    hardware = machine(16, card_gb=2)
    jobs = {job.title: job for job in default_plan.jobs}
    large, small = jobs["descent cifar10"], jobs["descent pendulum"]
    assert [hardware.device_for(job.cost) for job in (large, small)] == ["cpu", "cuda"]
    resources = Resources(checked({}).execution, hardware, lambda job: job.cost)
    assert [resources.of_a_job()["gpu"](job) for job in (large, small)] == [0, 1]
    outlook = briefing.outlook(Orders(default_plan, hardware), [large, small], 2)
    assert "note: descent cifar10 runs on the CPU" in outlook
    assert "pendulum" not in outlook
    assert briefing.refusal(hardware, [large]) is None
    assert briefing.refusal(machine(2, card_gb=11), [large]) is None
    assert "lower descent.test_points" in briefing.refusal(machine(2, card_gb=2), [large])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"netwrok": {}}, "netwrok: unknown key; did you mean network?"),
        ({"network": None}, "network: indented keys and values are needed"),
        ({"network": {"count": 8.5}}, "network.count: "),
        ({"network": {"epochs": True}}, "network.epochs: a number is needed"),
        ({"kernel": {"bandwidth": 0}}, "kernel.bandwidth: Input should be greater than 0"),
        ({"spaces": [SPACE, SPACE]}, "spaces: two of them are named 'a'"),
        ({"spaces": [{**SPACE, "tasks": ["absent"]}]}, "spaces.0.tasks: 'absent' is not in"),
        ({"spaces": [{**SPACE, "settings": {"b": 1}, "sweep": {"b": [2]}}]}, "b is in both"),
    ],
    ids=str,
)
def test_a_bad_value_is_named(changes, message):
    assert message in refusal(changes)


def test_the_reference_is_the_full_run():
    assert_full_in_the_reference("kernel", "descent", "network")


def test_the_default_run_departs_from_the_reference_in_nothing(default_plan):
    table1 = next(job for job in default_plan.reports if job.rule == "draw_table1")
    assert table1.settings["departures"] == {
        "kernel": [],
        "descent": [],
        "network": [],
    }


def test_a_kernel_that_cannot_fit_is_refused_with_the_key_to_lower(tmp_path):
    """Half of MNIST's matrix alone takes 7 GB. A solver that may screen is left to try."""
    plan = planned(tmp_path, merged(DEFAULTS, {"kernel": {"solver": "dense"}}))
    laws = [job for job in plan.jobs if job.title == "kernel_law mnist"]
    assert "lower kernel.train_points" in briefing.refusal(machine(7), laws)
