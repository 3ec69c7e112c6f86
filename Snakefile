from snakemake.utils import min_version

from biasbound.pipeline.failures import plain_failures
from biasbound.pipeline.front_door import FrontDoor, check_config_files

min_version("9.20")

with plain_failures():
    rows = check_config_files(workflow, "config.yaml")


configfile: "config.yaml"


with plain_failures():
    door = FrontDoor(workflow, config, rows)


include: "workflow/rules/report.smk"


rule all:
    """Every table and figure, under results/RUN/."""
    default_target: True
    input:
        door.stamps("all"),
        door.results_if_up_to_date,
        report_pages,


include: "workflow/rules/job.smk"
include: "workflow/rules/tasks.smk"
include: "workflow/rules/bits.smk"
include: "workflow/rules/rare.smk"
include: "workflow/rules/bounds.smk"
include: "workflow/rules/results.smk"
include: "workflow/rules/reference.smk"
include: "workflow/rules/upkeep.smk"


onstart:
    with plain_failures():
        door.start()


onsuccess:
    door.finish()


onerror:
    door.fail()
