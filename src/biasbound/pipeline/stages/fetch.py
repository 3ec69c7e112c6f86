"""Download a dataset, or check the copy that is there."""

from biasbound.pipeline.context import JobContext
from biasbound.support.errors import DownloadError
from biasbound.tasks.registry import fetch_dataset


def run(job: JobContext) -> None:
    try:
        fetch_dataset(job.settings["dataset"], job.folder, job.hints["mirror"])
    except DownloadError as error:
        raise DownloadError(
            f"{error}\nTo do without this dataset, set tasks.{job.hints['task']}.enabled to false "
            'in the config; its cells then read "not run".'
        ) from None
