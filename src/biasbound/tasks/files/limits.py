"""The sizes above which a file is refused before it is parsed."""

from functools import cache

from biasbound.support import devices
from biasbound.support.devices import describe_bytes
from biasbound.support.errors import ResourceError

MIB, GIB = 2**20, 2**30

TABLE_BYTES = 4 * GIB
ARRAY_BYTES = 16 * GIB
WEIGHTS_BYTES = 4 * GIB
LOSS_LIST_BYTES = 256 * MIB
LINE_CHARACTERS = 32 * MIB
LABEL_CHARACTERS = 200
CLASSES = 25_000

# It is asked for every image, and takes longer than reading a small one.
total_memory = cache(devices.total_memory)


def check_size(size: int, limit: int, name: str) -> None:
    if size > limit:
        raise ResourceError(
            f"{name} holds more than the limit of {describe_bytes(limit)} for its kind of file; "
            "use a part of it"
        )


def check_memory(size: int, what: str) -> None:
    """Splitting copies the data once, so it may take half of the memory."""
    if 2 * size > (memory := total_memory()):
        raise ResourceError(
            f"{what} would take {describe_bytes(size)}, more than half of this machine's "
            f"{describe_bytes(memory)} of memory; use a part of the data"
        )
