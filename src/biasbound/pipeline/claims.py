"""Each run notes the artifacts that it uses, so that cleaning up after one spares the others."""

from pathlib import Path

from biasbound.pipeline.plan import Plan
from biasbound.support.errors import ArtifactError
from biasbound.support.records import NewerFormatError, read_record, write_record

_CLAIMS = ".artifacts.json"


def write_claims(plan: Plan) -> None:
    homes = sorted({plan.home(job).as_posix() for job in plan.jobs})
    write_record(plan.results / _CLAIMS, "claims", {"folders": homes})


def read_claims(results: Path) -> set[Path]:
    """The folders that the run in `results` used when it last did any work."""
    path = results / _CLAIMS
    if not path.exists():
        return set()
    try:
        return set(map(Path, read_record(path)["folders"]))
    except NewerFormatError:
        raise
    except (ArtifactError, KeyError, TypeError):
        raise ArtifactError(
            f"{path} is damaged, so it is not known which artifacts that run uses. Delete "
            f"{results}/ and run it again; only its tables and figures are redrawn"
        ) from None
