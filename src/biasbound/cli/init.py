"""`biasbound init`: copy the workflow out of the package, or out of the checkout that holds it."""

import tomllib
from pathlib import Path

from biasbound.support.atomic import write_bytes
from biasbound.support.errors import ResourceError, SettingError

_PACKAGE = Path(__file__).resolve().parents[1]
_MOST_NAMED = 3


def write_workflow(folder: Path) -> list[Path]:
    """Return the files written. It writes nothing if any file there would have to change.

    Files that are already as they should be are skipped, so an interrupted call can be repeated.
    """
    wanted = {folder / name: source.read_bytes() for name, source in _sources().items()}
    in_the_way = {obstacle for path, text in wanted.items() if (obstacle := _obstacle(path, text))}
    if in_the_way:
        names = sorted(map(str, in_the_way))
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        raise SettingError(
            f"init would overwrite {', '.join(names[:_MOST_NAMED])}{more}, so it wrote nothing. "
            "Choose a new folder"
        )
    absent = [path for path in wanted if not path.exists()]
    for path in absent:
        write_bytes(path, wanted[path])
    return absent


def _obstacle(path: Path, content: bytes) -> Path | None:
    for parent in path.parents:
        if _is_taken(parent) and not parent.is_dir():
            return parent
    is_right = path.is_file() and path.read_bytes() == content
    # The user's own list of ignored files serves as well as ours.
    is_theirs = path.is_file() and path.name == ".gitignore"
    return path if _is_taken(path) and not (is_right or is_theirs) else None


def _is_taken(path: Path) -> bool:
    return path.exists() or path.is_symlink()


def _sources() -> dict[Path, Path]:
    """Each file of the workflow, by its path within it."""
    if (root := _PACKAGE / "_workflow").is_dir():
        entries = [root]
    elif (project := (root := _PACKAGE.parents[1]) / "pyproject.toml").is_file():
        wheel = tomllib.loads(project.read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
        entries = [root / name for name in wheel["force-include"]]
    else:
        raise ResourceError("this copy of biasbound lacks the workflow: install it again with pip")
    files = (file for entry in entries for file in (entry, *sorted(entry.rglob("*"))))
    named = {file.relative_to(root): file for file in files if file.is_file()}
    return {name: file for name, file in named.items() if "__pycache__" not in name.parts}
