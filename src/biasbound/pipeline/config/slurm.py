"""What differs from one Slurm cluster to the next."""

from typing import Annotated

from pydantic import ConfigDict, StringConstraints

from biasbound.pipeline.config.section import Section

_SlurmName = Annotated[str, StringConstraints(pattern=r"^\w[\w.,@+-]*$")]
_OneGpu = Annotated[str, StringConstraints(pattern=r"^gpu(:\w[\w.-]*)?:1$")]


class SlurmConfig(Section):
    """`None` leaves the choice to the cluster, or to a profile's default resources."""

    model_config = ConfigDict(coerce_numbers_to_str=True)  # accounts are often numbers

    account: _SlurmName | None = None
    partition: _SlurmName | None = None
    gpu_partition: _SlurmName | None = None
    gres: _OneGpu | None = None
