"""The last report: this run beside the reference run."""

from collections.abc import Sequence

from biasbound.pipeline.job import Job, report
from biasbound.pipeline.layout import REFERENCE
from biasbound.support.records import RECORD, read_record


def job(reports: Sequence[Job]) -> Job:
    records = (REFERENCE / each.name / RECORD for each in reports)
    reference = {
        item["name"]: item["compared"]
        for record in records
        if record.exists()
        for item in read_record(record)["items"]
        if item.get("compared")
    }
    inputs = {f"report/{each.name}": each for each in reports}
    entry = "biasbound.report.comparison:draw"
    return report("comparison", entry, inputs, ("all",), {"reference": reference})
