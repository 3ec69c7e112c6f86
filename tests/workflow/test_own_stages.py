"""Rules of a user's own that hand their jobs to the store."""

import shutil

import numpy as np
import pandas as pd
import pytest

import biasbound as bb
from tests.workflow import commands
from tests.workflow.commands import TINY

RULES, TABLE = "workflow/rules/classes.smk", "results/tiny/classes/largest.csv"


@pytest.fixture
def extended(project):
    project.copy_from_the_docs(RULES, "my_stages.py")
    project.append("Snakefile", f'\ninclude: "{RULES}"\n')
    return project


def test_the_example_of_the_docs_and_another_function_of_its_module(extended):
    extended.snakemake(TABLE)
    labels = bb.load_task("mnist-5k", train=300, test=20).y_train[:100]
    assert list(pd.read_csv(extended / TABLE).Points) == [np.bincount(labels).max()]
    extended.replace(RULES, "my_stages:count", "my_stages:draw")
    assert "the stage (my_stages:count to my_stages:draw)" in extended.snakemake("--dry-run")


def test_a_file_that_it_read_counts_in_a_copy_and_without_the_artifact(extended, tmp_path):
    def snakemake(folder, *arguments):
        options = ("-s", extended / "Snakefile", "--cores", "1", "--configfile", extended / TINY)
        return commands.snakemake(folder, TABLE, *arguments, *options, **extended.environment)

    extended.replace("my_stages.py", 'job.settings["first"]', 'int(open("data/first").read())')
    shutil.copytree(extended / "data", (work := tmp_path / "work") / "data")
    (work / "data/first").write_text("10")
    snakemake(work)
    copy = shutil.copytree(work, tmp_path / "copy")
    shutil.rmtree(copy / "data/private/class_sizes")
    assert "Nothing to be done" in snakemake(copy, "--dry-run")
    (copy / "data/first").write_text("20")
    assert "draw_classes: a change in data/first" in snakemake(copy, "--dry-run")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("settings=", "setings=", "has params.setings, which its stage would never see"),
        ('{"first": 100}', '{"first": {100}}', "must be a mapping of numbers"),
        ("class_sizes/{name}-{key}", "class_sizes/{name}", "so its output must be"),
        ("{area}/class_sizes/", "{area}/descent/", "both make artifacts in descent/"),
        ('record_of("class_sizes"', 'record_of("sizes"', "no rule with params.stage has that"),
        ('folder_of("task")', '"config.yaml"', "Files of your own go in params.files"),
    ],
)
def test_a_slip_in_a_rule_is_named_before_any_job(extended, old, new, message):
    rules = extended / RULES
    rules.write_text(rules.read_text().replace(old, new))
    assert message in extended.snakemake(fails=True)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [("", "it needs the field 'space'"), (', space="absent"', "this config has no 'absent'")],
)
def test_an_input_that_names_no_job_is_named_and_harms_no_other_target(extended, fields, cause):
    extended.replace(RULES, '"class_sizes", each=TASKS', f'"space", task="mnist"{fields}')
    output = extended.snakemake(TABLE, fails=True)
    assert "the rule space has no job with " in output
    assert f"{cause}\n  asked for by the input 'sizes' of the rule draw_classes" in output
    assert cause in extended.snakemake(fails=True)
    assert "Nothing to be done" in extended.snakemake("table1")
    # Its artifacts must not pass for unused.
    assert cause in extended.snakemake("superseded", "--config", "remove=true", fails=True)


def test_an_input_that_two_rules_share_is_refused_since_one_would_go_stale(extended):
    rules = extended / RULES
    text = rules.read_text().replace('folder_of("task")', "TASK")
    text = text.replace("        sizes=", "        task=TASK,\n        sizes=")
    rules.write_text(f'TASK = folder_of("task", task="mnist")\n{text}')
    output = extended.snakemake(TABLE, fails=True)
    assert "task of the rule draw_classes is the same object as task of the rule class_s" in output
    assert "Traceback" not in output


def test_a_stage_with_no_input_is_repaired(extended):
    extended.replace(RULES, '    input:\n        task=folder_of("task"),\n', "")
    extended.replace("my_stages.py", "input_task(job).y_train", '__import__("numpy").zeros(9)')
    extended.snakemake(TABLE)
    (extended / extended.folder("class_sizes") / "record.json").write_text("{}")
    extended.snakemake(TABLE)
    assert list(pd.read_csv(extended / TABLE).Points) == [9]
