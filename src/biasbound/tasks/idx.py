"""IDX, the format of MNIST and its relatives: a type, a shape, and then the values."""

import math
import re
from typing import NamedTuple

import numpy as np

from biasbound.support.errors import DataError

_TYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_START = re.compile(rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x08]")


class IdxHeader(NamedTuple):
    dtype: np.dtype
    shape: list[int]
    length: int

    @property
    def file_size(self) -> int:
        return self.length + math.prod(self.shape) * self.dtype.itemsize


def idx_header(start: bytes, name: str) -> IdxHeader:
    if not _START.match(start):
        raise DataError(f"{name} is not an IDX file")
    length = 4 + 4 * start[3]
    shape = [int.from_bytes(start[place : place + 4]) for place in range(4, length, 4)]
    return IdxHeader(np.dtype(_TYPES[start[2]]), shape, length)


def idx_array(content: bytes, name: str) -> np.ndarray:
    header = idx_header(content, name)
    if len(content) != header.file_size or not all(header.shape):
        raise DataError(
            f"{name} is not a whole IDX file: it does not hold the shape {header.shape} that its "
            "header declares"
        )
    values = np.frombuffer(content, header.dtype, offset=header.length).reshape(header.shape)
    return values.astype(header.dtype.newbyteorder("="))
