"""What holds for the studies together, whichever of them are here."""

import subprocess
import sys

import pytest
import yaml

from biasbound.pipeline import briefing
from biasbound.pipeline.orders import Hardware, Orders
from tests.pipeline.stages.in_process import planned
from tests.studies.configs import DEFAULTS
from tests.studies.published import published_table
from tests.workflow.commands import ROOT
from tests.workflow.project import merged

OURS = {"zoo", "architectures", "rare", "drawn", "picked"}


def study_of(job):
    return job.stage.split(".")[2] if job.stage.startswith("biasbound.studies.") else None


def behind(plan, target):
    jobs = {job for job in plan.reports if job.target == target}
    for job in reversed(plan.jobs):
        if job in jobs:
            jobs |= set(plan.inputs(job).values())
    return jobs


def test_the_default_target_makes_the_papers_results_and_nothing_else(default_plan):
    papers = behind(default_plan, "all")
    assert {"table1", "table2", "bounds"} <= set(map(study_of, papers))
    assert not OURS & set(map(study_of, papers))
    assert not [job.title for job in papers if "fashion" in job.title]
    assert papers | behind(default_plan, "beyond") == set(default_plan.jobs)


def test_each_target_is_compared_with_the_reference(default_plan):
    for target, rule in (("all", "draw_comparison"), ("beyond", "draw_comparison_beyond")):
        reports = [job for job in default_plan.reports if job.target == target]
        comparison = next(job for job in reports if job.rule == rule)
        drawn = {job for job in reports if job.rule.startswith("draw_")}
        others = {job for job in drawn if job.rule != "draw_summary"} - {comparison}
        assert set(default_plan.inputs(comparison).values()) == others


def test_a_mended_table_or_setting_reruns_no_costly_job(default_plan):
    costly = [job for job in default_plan.jobs if job.kind == "artifact" and job.reads_files]
    assert costly
    for job in costly:
        parts = {part for module in job.modules for part in module.split(".")}
        assert not [p for p in parts if p.endswith(("report", "settings", "costs"))], job.title


def test_the_default_run_is_accepted_on_an_ordinary_machine_and_card(default_plan):
    hardware, jobs = Hardware("cuda", [], 900 * 14, 10, 900 * 11), default_plan.jobs
    assert briefing.refusal(hardware, jobs) is None
    outlook = briefing.outlook(Orders(default_plan, hardware), jobs, len(jobs))
    assert "warning" not in outlook
    assert "runs on the CPU" not in outlook


def test_planning_loads_no_solver_and_reports_load_no_torch(default_plan):
    script = """
import pkgutil, sys
import biasbound.studies.config, biasbound.studies.table1.costs
assert not {"torch", "scipy", "matplotlib"} & sys.modules.keys()
for stage in sys.argv[1:]:
    pkgutil.resolve_name(stage)
assert "torch" not in sys.modules
"""
    stages = [job.stage for job in default_plan.reports]
    subprocess.run([sys.executable, "-c", script, *stages], check=True)


def test_the_estimates_agree_with_the_reference_run(tmp_path, default_plan):
    sample = yaml.safe_load((ROOT / "workflow/presets/svhn-sample.yaml").read_text())
    jobs = behind(planned(tmp_path, merged(DEFAULTS, sample)), "all")
    estimated = sum(job.cost.core_minutes for job in jobs if job.kind != "report")
    measured = published_table("provenance/provenance").set_index("Rule")["CPU minutes"]
    assert estimated == pytest.approx(measured["The default target"], rel=0.3)
    assert sum(job.cost.core_minutes for job in behind(default_plan, "all")) < 7 * 60
