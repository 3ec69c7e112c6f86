"""A digest of the code that a stage runs, blind to comments, docstrings and the Python version.

It covers the entry's module and every module of this package, or of the user's own code, that an
import statement reaches from there. Installed libraries are recorded in receipts instead.
"""

import ast
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from biasbound.errors import SettingError
from biasbound.pipeline.digests import data_digest, file_digest

_PACKAGE = "biasbound"
_PACKAGE_PARENT = Path(__file__).parents[2]
# These decide where and how visibly work is done, never its result.
_PLUMBING = {
    _PACKAGE,
    *(f"{_PACKAGE}.{name}" for name in ("errors", "progress")),
    *(f"{_PACKAGE}.pipeline.{name}" for name in ("atomic", "context", "devices", "records")),
}
_LIBRARY_FOLDERS = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
_WITH_DOCSTRING = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def code_fingerprint(*entries: str) -> str:
    """`entries` are import strings, "module:function"."""
    waiting = [entry.partition(":")[0] for entry in entries]
    for module in waiting:
        if _find_source(module) is None:
            raise SettingError(f"cannot find the module {module!r} on Python's path")
    # A factory from an installed package is followed through that package, as our own code is.
    followed = {_PACKAGE, *(module.partition(".")[0] for module in waiting)}
    digests: dict[str, str] = {}
    while waiting:
        module = waiting.pop()
        if module in digests or module in _PLUMBING or (source := _find_source(module)) is None:
            continue
        is_library = any(source.is_relative_to(folder) for folder in _LIBRARY_FOLDERS)
        if is_library and module.partition(".")[0] not in followed:
            continue
        digests[module], imported = _read_module(module, source)
        waiting += imported
    return data_digest([entries, digests])


def syntax_digest(source: str | bytes) -> str:
    return data_digest(_canonical(ast.parse(source)))


@cache
def _find_source(module: str) -> Path | None:
    """Without importing anything, since a plan must not load torch."""
    ours = module.partition(".")[0] == _PACKAGE
    for root in [_PACKAGE_PARENT] if ours else [Path.cwd(), *map(Path, filter(None, sys.path))]:
        stem = root.joinpath(*module.split("."))
        for source in (stem / "__init__.py", stem.with_suffix(".py")):
            if source.is_file():
                return source
    return None


@cache
def _read_module(module: str, source: Path) -> tuple[str, list[str]]:
    try:
        tree = ast.parse(source.read_bytes(), filename=str(source))
    except SyntaxError as error:
        raise SettingError(f"{source}, line {error.lineno}: {error.msg}") from None
    package = module if source.name == "__init__.py" else module.rpartition(".")[0]
    native = source.with_suffix(".c")  # a kernel that the module compiles at run time
    digest = data_digest([_canonical(tree), file_digest(native) if native.is_file() else None])
    parent = module.rpartition(".")[0]
    return digest, [*_imports(tree, package), *([parent] if parent else [])]


def _imports(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        anchor = package.rsplit(".", node.level - 1)[0] if node.level else None
        base = ".".join(filter(None, [anchor, node.module]))
        yield from filter(None, [base])
        yield from (f"{base}.{alias.name}".lstrip(".") for alias in node.names)
    elif not _is_for_type_checkers(node):
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                yield from _imports(child, package)


def _is_for_type_checkers(node: Any) -> bool:
    return (
        isinstance(node, ast.If)
        and getattr(node.test, "id", None) == "TYPE_CHECKING"
        and not node.orelse
    )


def _canonical(node: Any) -> Any:
    """The tree as plain data. Empty fields are left out, since each Python adds new ones."""
    if isinstance(node, list):
        return [_canonical(item) for item in node]
    if isinstance(node, ast.Constant):
        return ["Constant", ascii(node.value)]
    if not isinstance(node, ast.AST):
        return node
    fields = dict(ast.iter_fields(node))
    if isinstance(node, _WITH_DOCSTRING) and ast.get_docstring(node, clean=False) is not None:
        fields["body"] = node.body[1:]
    if isinstance(node, ast.JoinedStr):  # some versions pad f-strings with empty text
        fields["values"] = [part for part in node.values if getattr(part, "value", None) != ""]
    kept = {name: _canonical(value) for name, value in fields.items() if value not in (None, [])}
    return [type(node).__name__, kept]
