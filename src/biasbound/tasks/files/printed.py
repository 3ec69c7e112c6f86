"""Lists as JSON holds them, or as Python, its array libraries, pandas and R print them."""

import json
import re
from typing import Any

from biasbound.support.errors import DataError
from biasbound.tasks.files.table import shown

_NUMBER = r"[+-]?(?:(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?|(?i:nan|inf(?:inity)?)\b)"
_WRAPPER = r"(?:(?:np|numpy|jnp|torch|tf)\.)?(?:[aA]rray|[tT]ensor|float\d*+|list|c)\("
_DETAILS = "(?:dtype|device|grad_fn|requires_grad|shape|weak_type)"
_TOKEN = re.compile(
    rf"""\s*+(?:
        (?P<wrapper>{_WRAPPER})
      | (?P<detail>{_DETAILS}=(?:\([\d, ]*+\)|[^\s,()]++))
      | (?P<elision>\.\.\.)
      | (?P<number>{_NUMBER})(?![\w.+-])
      | (?P<absent>(?:None|null|NA)\b|<NA>)
      | (?P<text>'[^'\\]*+'|"[^"\\]*+")
      | (?P<mark>[][(){{}},:])
    )""",
    re.VERBOSE,
)
_START = re.compile(rf"\s*+(?:[\[{{]|//|<tf\.|\(\s*+(?:{_NUMBER}|{_WRAPPER})|{_WRAPPER})")
_TENSORFLOW = re.compile(r"<tf\.Tensor: [^<>]{0,80}?numpy=([^<>]*+)>")
_CLOSERS = {"[": "]", "(": ")", "{": "}"}
_MOST_LEVELS = 20
_R_POSITION = re.compile(r"^ *+\[\d++\](?= ++\S)", re.MULTILINE)
_SERIES_FOOTER = re.compile(r"(?:Name: (?P<name>.*?), )?(?:Length: \d+, )?dtype: \w+")
_SHORTENED = re.compile(r"\s*+\.{2,3}\s++\.\.\..*|\s*+\.\.\.\s*+", re.DOTALL)


def is_listing(first_line: str) -> bool:
    return bool(_START.match(first_line))


def parse_listing(content: str, name: str) -> tuple[Any, list[str]]:
    """The value, with notes. Several values, one after another, make a list."""
    try:
        return _json(content), []
    except (ValueError, RecursionError) as error:
        fault = str(error)
    if content.lstrip().startswith("[1] "):
        content = _R_POSITION.sub("", content)
    values = _printed(_TENSORFLOW.sub(r"\1", content).rstrip(), name, fault)
    return values[0] if len(values) == 1 else values, [_rounding_note(name)]


def printed_series(lines: list[str], name: str) -> tuple[dict[str, Any], list[str]] | None:
    """A printed pandas Series, as its name and its cells by their index, with notes."""
    lines = [line.strip() for line in lines if line]
    if len(lines) < 2 or not (footer := _SERIES_FOOTER.fullmatch(lines[-1])):
        return None
    rows = [line.rsplit(maxsplit=1) for line in lines[:-1]]
    rows = rows[1:] if len(rows[0]) == 1 else rows  # the index's name
    if "Length: " in lines[-1]:
        raise shortened(name)
    if any(len(row) != 2 for row in rows):
        return None
    series = {"columns": [footer["name"] or ""], "index": [row[0] for row in rows]}
    return series | {"data": [[row[1]] for row in rows]}, [_rounding_note(name)]


def is_elision(line: str) -> bool:
    return bool(_SHORTENED.fullmatch(line))


def shortened(name: str) -> DataError:
    return DataError(
        f"{name} was shortened with ... when it was printed, so values are lost. Save them all, "
        "with numpy.savetxt or to_csv"
    )


def _rounding_note(name: str) -> str:
    return f"{name} was read as a printed list. Printing may have rounded its values."


def _json(content: str) -> Any:
    try:
        return json.loads(content, parse_int=float)
    except json.JSONDecodeError as error:
        lines = [line for line in content.split("\n") if line]
        if error.msg != "Extra data" or not all(line[0] == "{" for line in lines):
            raise
        return json.loads(f"[{','.join(lines)}]", parse_int=float)


def _printed(content: str, name: str, json_fault: str) -> list[Any]:
    """Nothing is evaluated. A call such as tensor(...) stands for what it holds."""
    opened: list[tuple[str, list[Any]]] = [("", [])]
    position, separators = 0, set()
    while position < len(content) and len(opened) <= _MOST_LEVELS:
        if not (token := _TOKEN.match(content, position)):
            break
        kind = token.lastgroup or ""
        text, (opener, items) = token[kind], opened[-1]
        if kind == "elision":
            raise shortened(name)
        if kind == "number":
            items.append(float(text))
            separators.add(_separator(content, token.end()))
        elif kind in ("absent", "text"):
            items.append(None if kind == "absent" else text[1:-1])
        elif kind == "wrapper" or text in _CLOSERS:
            opened.append(("call" if kind == "wrapper" else text, []))
        elif text == _CLOSERS.get("(" if opener == "call" else opener):
            if opener == "{" and (
                len(items) % 2 or any(isinstance(k, list | dict) for k in items[::2])
            ):
                break
            opened.pop()
            opened[-1][1].append(_closed(opener, items))
        elif kind != "detail" and text != "," and (text, opener) != (":", "{"):
            break
        position = token.end()
    if position < len(content) or len(opened) > 1:
        rest = shown(content[position:].lstrip()[:60]) if position < len(content) else "its end"
        raise DataError(
            f"{name} starts like a list, but is not valid JSON ({json_fault}), nor a printed list "
            f"(at {rest})"
        )
    if {"tight", "loose"} <= separators:
        raise DataError(
            f"{name} has commas both within and between its numbers. Write decimal points"
        )
    return opened[0][1]


def _separator(content: str, position: int) -> str:
    """What follows a number. In [0,5 0,25] and [0,5, 0,25] the tight commas are decimal ones."""
    following = content[position : position + 2]
    if re.fullmatch(r",\d", following):
        return "tight"
    return "loose" if re.fullmatch(r",? [\d ]?", following) else ""


def _closed(opener: str, items: list[Any]) -> Any:
    if opener == "{":
        keys = (
            str(key).removesuffix(".0") if isinstance(key, float) else str(key)
            for key in items[::2]
        )
        return dict(zip(keys, items[1::2], strict=True))
    return items[0] if opener == "call" and len(items) == 1 else items
