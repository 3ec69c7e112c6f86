# The rules are the whole graph of jobs. An input `record_of("RULE")` or `folder_of("RULE")` is that
# rule's job for the same task. A job reruns when its `settings`, its `stage`'s code or an input
# changes. docs/extending.md says more, and how to add a rule.
from snakemake.utils import min_version

from biasbound.pipeline import costs, task_sources
from biasbound.pipeline.front_door import checked_config, open_store
from biasbound.studies.config import Config

min_version("9.20")


configfile: checked_config(workflow)


report: "workflow/report/workflow.rst"


store = open_store(workflow, config, Config)
cfg = store.config  # the config, checked
record_of, folder_of, per_job = store.record_of, store.folder_of, store.per_job


wildcard_constraints:
    area="artifacts|private|from_reference",
    key="[0-9a-f]{16}",
    part="[0-9]+-[0-9]+",


rule all:
    """The two papers' tables and figures, under results/RUN/."""
    default_target: True
    input:
        store.reports("all"),
        store.report_pages,


rule beyond:
    """Our own studies: the reports whose `params.target` is "beyond"."""
    input:
        store.reports("beyond"),


include: "workflow/rules/common.smk"
include: "workflow/rules/tasks.smk"
# The two papers.
include: "workflow/rules/table1.smk"
include: "workflow/rules/table2.smk"
include: "workflow/rules/estimator_error.smk"
include: "workflow/rules/bounds.smk"
# Our own studies.
include: "workflow/rules/zoo.smk"
include: "workflow/rules/architectures.smk"
include: "workflow/rules/drawn.smk"
include: "workflow/rules/picked.smk"
include: "workflow/rules/rare.smk"
# What is done with the results.
include: "workflow/rules/results.smk"
include: "workflow/rules/reference.smk"
include: "workflow/rules/upkeep.smk"


onstart:
    store.start()


onsuccess:
    store.finish()


onerror:
    store.fail()
