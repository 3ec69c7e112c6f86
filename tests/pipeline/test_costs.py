"""What the default run asks of a machine."""

import pytest
import yaml

from biasbound.pipeline import briefing, costs
from biasbound.pipeline.config.run import parse_config
from biasbound.pipeline.orders import Hardware, Orders
from biasbound.pipeline.resources import Resources
from tests.pipeline.stages.in_process import planned
from tests.workflow.commands import ROOT
from tests.workflow.project import merged

DEFAULTS = yaml.safe_load((ROOT / "config.yaml").read_text())


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    return planned(tmp_path_factory.mktemp("default"), DEFAULTS)


def machine(memory_gb, card_gb=None):
    card_mb = card_gb and 900 * card_gb
    return Hardware("cuda" if card_gb else "cpu", [], 900 * memory_gb, 10, card_mb)


def test_the_default_run_fits_an_ordinary_machine_and_card(plan):
    assert max(job.cost.memory_mb for job in plan.jobs) <= 14_000
    assert sum(job.cost.core_minutes for job in plan.jobs) <= 20 * 60
    assert "\n" not in briefing.outlook(Orders(plan, machine(14, 11)), plan.jobs, len(plan.jobs))
    assert {"architecture_bits", "usefulness", "drawn_model"} <= {job.rule for job in plan.jobs}


def test_svhn_is_in_table_2_only(plan):
    rules = {job.rule for job in plan.jobs if job.task == "svhn"}
    assert {"networks", "zoo", "model_bits"} <= rules
    assert not any(rule.startswith(("kernel", "descent")) for rule in rules)
    table1 = next(job for job in plan.reports if job.rule == "draw_table1")
    assert table1.settings["table2_only"] == ["svhn"]
    assert not any("svhn" in label for label in table1.inputs)


def test_the_tables_name_what_the_default_run_reduces(plan):
    departures = next(j for j in plan.reports if j.rule == "draw_table2").settings["departures"]
    assert departures["descent"] == ["descent.test_points = 300 (full run: no limit)"]
    assert departures["models"] == [
        "zoo.runs = 1 (full run: 3)",
        "zoo.models.cnn.epochs = 4 (full run: 15)",
    ]


def test_the_default_run_leaves_out_the_widest_random_start_and_says_so(plan):
    widest = next(job for job in plan.jobs if job.title == "certify 1000-1000")
    assert all(name.startswith("stable-5000-") for name in widest.settings["work"])
    assert next(j for j in plan.reports if j.rule == "draw_bounds").settings["departures"] == [
        "bounds.random_start_up_to = 500 (full run: no limit)"
    ]
    full = parse_config(merged(DEFAULTS, {"bounds": {"random_start_up_to": None}}))
    assert costs.certifying(full, "1000-1000").core_minutes > 10 * widest.cost.core_minutes


def test_a_job_too_large_for_the_card_goes_to_the_cpu_with_a_note(plan):
    hardware = machine(16, card_gb=2)
    jobs = {job.title: job for job in plan.jobs}
    large, small = jobs["descent cifar10"], jobs["descent pendulum"]
    assert [hardware.device_for(job.cost) for job in (large, small)] == ["cpu", "cuda"]
    resources = Resources(parse_config(DEFAULTS).execution, hardware, lambda job: job.cost)
    assert [resources.of_a_job()["gpu"](job) for job in (large, small)] == [0, 1]
    outlook = briefing.outlook(Orders(plan, hardware), [large, small], 2)
    assert "note: descent cifar10 runs on the CPU" in outlook
    assert "pendulum" not in outlook
    assert briefing.refusal(hardware, [large]) is None
    assert briefing.refusal(machine(2, card_gb=11), [large]) is None
    assert "lower descent.test_points" in briefing.refusal(machine(2, card_gb=2), [large])


def test_algorithm_1_on_every_test_point_fits_too():
    config = parse_config(merged(DEFAULTS, {"descent": {"test_points": None}}))
    for task in ("mnist", "cifar10"):
        cost = costs.descent(config, task)
        assert cost.needed_mb < cost.memory_mb <= 14_000
        assert not machine(14, 11).overflows_card(cost)


def test_a_kernel_too_wide_to_be_screened_is_estimated_as_dense():
    narrow, wide = (
        costs.exact_kernel(parse_config(merged(DEFAULTS, {"kernel": changes})), "mnist", None)
        for changes in ({}, {"bandwidth": 5})
    )
    assert narrow.memory_mb < 6000 < 4 * 60_000**2 / 2 / 1e6 < wide.memory_mb
    assert wide.core_minutes > 10 * narrow.core_minutes
