"""The files in a folder that has one subfolder for each class.

The readers of images and the workflow's keys both take their files from here, so that nothing is
read that a key does not cover.
"""

from dataclasses import dataclass, field
from pathlib import Path

from biasbound.support.errors import DataError


@dataclass
class ClassFolders:
    classes: dict[str, list[Path]] = field(default_factory=dict)  # sorted, at any depth
    loose: list[Path] = field(default_factory=list)  # files beside the classes' folders
    hidden: list[Path] = field(default_factory=list)  # files and folders that were passed over
    repeats: list[Path] = field(default_factory=list)  # links that lead back, or to a folder twice

    @property
    def files(self) -> list[Path]:
        return [*self.loose, *(path for paths in self.classes.values() for path in paths)]


def list_class_folders(folder: Path, *, hidden: bool = False) -> ClassFolders:
    """Links are followed. With `hidden`, names that begin with a dot count like any other."""
    found = ClassFolders()

    def visible(parent: Path) -> list[Path]:
        paths = sorted(parent.iterdir())
        found.hidden += [path for path in paths if not hidden and _is_hidden(path)]
        return [path for path in paths if hidden or not _is_hidden(path)]

    def files_below(top: Path) -> list[Path]:
        root = folder.resolve()
        files, waiting, seen = [], [top], {root, *root.parents}
        while waiting:
            if not (path := waiting.pop()).is_dir():
                files.append(path)
            elif (real := path.resolve()) in seen:
                found.repeats.append(path)
            else:
                seen.add(real)
                waiting += reversed(visible(path))
        return files

    try:
        for entry in visible(folder):
            if entry.is_dir():
                found.classes[entry.name] = files_below(entry)
            else:
                found.loose.append(entry)
    except OSError as error:
        raise DataError(f"cannot list the images in {error.filename}: {error.strerror}") from None
    return found


def _is_hidden(path: Path) -> bool:
    return path.name.startswith(".") or path.name == "__MACOSX"
