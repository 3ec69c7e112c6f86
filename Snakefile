from snakemake.utils import min_version

from biasbound.pipeline.failures import plain_failures
from biasbound.pipeline.front_door import FrontDoor

min_version("9.20")


configfile: "config.yaml"


with plain_failures():
    door = FrontDoor(workflow, config)


rule all:
    """Every table and figure, under results/RUN/."""
    default_target: True
    input:
        door.stamps("all"),


include: "workflow/rules/job.smk"
include: "workflow/rules/tasks.smk"
include: "workflow/rules/bits.smk"
include: "workflow/rules/rare.smk"
include: "workflow/rules/bounds.smk"
include: "workflow/rules/results.smk"


onstart:
    door.start()


onsuccess:
    door.finish()
