"""A text file's encoding and lines."""

import codecs
import io
import re
from collections.abc import Iterator

from biasbound.support.advice import option
from biasbound.support.errors import DataError, ResourceError, SettingError
from biasbound.tasks.files import limits
from biasbound.tasks.files.sources import Source

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16's, with which it begins
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_CODE_FENCE = re.compile(r"```\w*")
_DOS_END_OF_FILE = "\x1a"


class Text:
    """Decodes all of `source` once, so that a bad byte or an excess of size shows at the start."""

    def __init__(self, source: Source, encoding: str | None = None) -> None:
        self.source, self.name = source, source.name
        self.notes: list[str] = []
        limits.check_size(source.size, self._limit, self.name)
        declared = encoding or _declared_encoding(source.head)
        self.encoding = declared or "utf-8"
        try:
            self.line_count = self._count_lines()
        except UnicodeError:
            if declared or self._has_utf8_letters():
                raise self._undecodable() from None
            self._fall_back_to_windows()

    def lines(self) -> Iterator[str]:
        """Every line, so that they can be counted; one with nothing to read comes as ''."""
        with self.source.open() as file:
            text = io.TextIOWrapper(file, self.encoding)
            while line := text.readline(limits.LINE_CHARACTERS):
                if len(line) == limits.LINE_CHARACTERS:
                    raise ResourceError(
                        f"{self.name} has a line longer than the limit of "
                        f"{limits.LINE_CHARACTERS:,} characters; save the data as NPZ"
                    )
                line = line.lstrip("\ufeff")
                bare = line.strip()
                is_blank = bare in ("", _DOS_END_OF_FILE) or _CODE_FENCE.fullmatch(bare)
                yield "" if is_blank else line

    @property
    def _limit(self) -> int:
        return min(self.source.limit, limits.TABLE_BYTES)

    def _blocks(self, errors: str = "strict") -> Iterator[str]:
        with self.source.open() as file:
            try:
                text = io.TextIOWrapper(file, self.encoding, errors)
            except LookupError:
                raise SettingError(
                    f"{option('encoding', self.encoding)} is not a text encoding"
                ) from None
            size = 0
            while block := text.read(limits.MIB):
                size += len(block)
                limits.check_size(size, self._limit, self.name)
                yield block

    def _count_lines(self) -> int:
        return 1 + sum(block.count("\n") for block in self._blocks())

    def _has_utf8_letters(self) -> bool:
        """Partly valid UTF-8 is a mix of encodings, or an Asian one; it is not Windows-1252."""
        return not all(block.isascii() for block in self._blocks("ignore"))

    def _fall_back_to_windows(self) -> None:
        refusal = self._undecodable()
        self.encoding = "cp1252"
        try:
            self.line_count = self._count_lines()
        except UnicodeError:
            raise refusal from None
        self.notes.append(
            f"{self.name} is not UTF-8 and was read as Windows-1252 ({option('encoding')})."
        )

    def _undecodable(self) -> DataError:
        line = 1
        try:
            for block in self._blocks("replace"):
                before, bad, _ = block.partition("\ufffd")
                line += before.count("\n")
                if bad:
                    break
        except UnicodeError:  # UTF-16 without its mark fails whatever the error handler
            pass
        return DataError(
            f"{self.name}, row {line}: this is not {self.encoding} text. Save the file as UTF-8, "
            f"or name its encoding with {option('encoding')}, such as cp1252 or shift_jis"
        )


def _declared_encoding(head: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows as a zero in every other byte.
    for encoding, high_bytes in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
        if high_bytes.count(0) > 0.6 * len(high_bytes):
            return encoding
    return None
