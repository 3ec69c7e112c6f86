"""The bits of a space that the config lists, from its stored law."""

from biasbound.laws.stored import law_from_record
from biasbound.pipeline.context import JobContext
from biasbound.report.records.bits import SpaceBits
from biasbound.report.records.space import SpaceLaw


def run(job: JobContext) -> None:
    law = law_from_record(job.record("law", SpaceLaw).law)
    job.write(SpaceBits(law.estimate(job.settings["target"])))
