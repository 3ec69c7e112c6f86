"""Refuse a config file that YAML would read in another way than its author meant."""

import argparse
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from biasbound.pipeline.failures import plain_failures
from biasbound.support.errors import SettingError

MOST_BYTES = 2**20
MOST_LEVELS = 20
MOST_VALUES = 50_000  # with each alias written out

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NUMBER_TAGS = ("tag:yaml.org,2002:int", "tag:yaml.org,2002:float")
_OTHER_BASE = re.compile(r"[-+]?0[0-9_]+|.*:.*")  # YAML reads 010 as 8, and 1:30 as 90
_FALSE_SPACE = re.compile(r" *(?:\w+:)?([\t\xa0])")
_SPLIT_NUMBER = re.compile(r"[-+]?\d{1,3},\d{3}(?!\d)")


def check_command_line(arguments: Sequence[str] | None = None) -> None:
    """Check the files after --configfile, or exit. The workflow's profile calls this, because
    Snakemake reads them before the Snakefile runs.
    """
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="*", type=Path, default=[])
    for path in parser.parse_known_args(arguments)[0].configfile:
        if path.is_file():  # a pipe can be read only once
            with plain_failures():
                check_config_file(path)


def check_config_file(path: Path) -> dict[str, Any]:
    """Return its content."""
    text = _read(path)
    try:
        problem = _excess(text) or next(
            _problems(yaml.compose(text, _LOADER), "", set(), text.split("\n")), None
        )
        if problem is None and not isinstance(content := yaml.load(text, _LOADER), dict):
            problem = 0, "keys and values are needed"
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line if mark else 0
        problem = _false_space(text, line) or (line, f"not valid YAML: {error.problem}")
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        raise SettingError(f"{path} is not a valid config: {error}") from None
    if problem:
        raise SettingError(f"{path}, line {problem[0] + 1}: {problem[1]}")
    return content


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise SettingError(f"{path} is larger than a config's limit of {MOST_BYTES:,} bytes")
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise SettingError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise SettingError(f"{path} is not UTF-8 text: save it in that encoding")
    return text


def _excess(text: str) -> tuple[int, str] | None:
    """Judged from the parser's events, since aliases multiply what would be built."""
    values = 0
    anchored: dict[str | None, tuple[int, int]] = {}  # the values and the levels that it holds
    opened: list[tuple[str | None, int]] = []  # an anchor, and the values before it
    deepest = [0]  # the level reached within each open collection
    for event in yaml.parse(text, _LOADER):
        line = event.start_mark.line if event.start_mark else 0
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            deepest.append(len(opened))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, before), level = opened.pop(), deepest.pop()
            anchored[anchor] = values - before, level - len(opened)
            deepest[-1] = max(deepest[-1], level)
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                return line, f"*{event.anchor} lies within the value that it stands for"
            held, levels = anchored.get(event.anchor, (1, 0))
            values += held
            deepest[-1] = max(deepest[-1], len(opened) + levels)
        elif isinstance(event, yaml.ScalarEvent):
            values += 1
        if deepest[-1] > MOST_LEVELS:
            return line, f"it is nested deeper than the limit of {MOST_LEVELS} levels"
        if values > MOST_VALUES:
            return line, f"with aliases written out, it passes the limit of {MOST_VALUES:,} values"
    return None


def _false_space(text: str, last_line: int) -> tuple[int, str] | None:
    """The likely cause of a syntax error, which YAML may notice only some lines later."""
    for number, line in reversed(list(enumerate(text.split("\n")[: last_line + 1]))):
        if found := _FALSE_SPACE.match(line):
            name = "a tab" if found[1] == "\t" else "a no-break space"
            return number, f"not valid YAML: it has {name}; use spaces"
    return None


def _problems(
    node: yaml.Node | None, key: str, seen: set[int], text: list[str]
) -> Iterator[tuple[int, str]]:
    """Each with its line, counted from 0."""
    if id(node) in seen:
        return
    seen.add(id(node))
    if isinstance(node, yaml.MappingNode):
        lines: dict[str, int] = {}
        for name, value in node.value:
            inner, line = f"{key}.{name.value}".lstrip("."), name.start_mark.line
            if inner in lines:
                yield line, f"{inner} is already set on line {lines[inner] + 1}; keep one of them"
            lines[inner] = line
            yield from _problems(value, inner, seen, text)
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _problems(item, key, seen, text)
    elif isinstance(node, yaml.ScalarNode) and node.tag in _NUMBER_TAGS:
        line, column = node.start_mark.line, node.start_mark.column
        if _OTHER_BASE.fullmatch(node.value):
            yield line, f"{key}: YAML would not read {node.value} in base ten; write a plain number"
        elif split := _SPLIT_NUMBER.match("".join(text[line : line + 1]), column):
            yield line, f"{key}: {split[0]} is two values; drop the comma, or put a space after it"
