"""Omniglot as 5-way 1-shot episodes (Boopathy et al., IJCAI 2024, appendix B.4)."""

from io import BytesIO
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from biasbound.support.checks import one_of, whole_number
from biasbound.support.errors import DataError, SettingError
from biasbound.tasks.archives import read_members
from biasbound.tasks.images import unit_scale
from biasbound.tasks.task import Task

WAYS = 5
_DRAWN_PIXELS = 105
_MOST_BYTES = 30_000_000
# An alphabet is a list of characters, and a character is a list of its drawings' file names.
Alphabet = list[list[str]]


def load(
    folder: Path,
    *,
    train: int = 10_000,
    test: int = 100,
    seed: int = 0,
    match: str = "character",
    resolution: int = 28,
) -> Task:
    """Episodes of shape (6, resolution, resolution), with ink 1 and paper 0.

    Five drawings from five alphabets come first. The last is the query, whose label is the position
    of the drawing that shares its character or, with match="alphabet", its alphabet. Training
    episodes use the background alphabets, and test episodes the evaluation ones.
    """
    sizes = whole_number(train, "train"), whole_number(test, "test")
    one_of(match, "match", ("character", "alphabet"))
    if whole_number(resolution, "resolution") > _DRAWN_PIXELS:
        raise SettingError(f"resolution is {resolution}; the drawings have {_DRAWN_PIXELS} pixels")
    streams = np.random.default_rng(whole_number(seed, "seed", 0)).spawn(2)
    training, testing = (
        _split(folder / f"images_{part}.zip", size, match, resolution, stream)
        for part, size, stream in zip(("background", "evaluation"), sizes, streams, strict=True)
    )
    note = f"5-way 1-shot episodes at {resolution} pixels, with the query matched by {match}."
    return Task(*training, *testing, name="omniglot", notes=(note,), classes=range(WAYS))


def _split(
    path: Path, size: int, match: str, resolution: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    files = read_members(path, ".png", _MOST_BYTES)
    alphabets = _alphabets(path, list(files))
    episodes = [_episode(alphabets, match, random) for _ in range(size)]
    used, places = np.unique([name for names, _ in episodes for name in names], return_inverse=True)
    drawings = np.stack([_ink(files[name], resolution, f"{name} in {path}") for name in used])
    answers = np.array([answer for _, answer in episodes], dtype=np.int64)
    return unit_scale(drawings[places.reshape(size, WAYS + 1)]), answers


def _alphabets(path: Path, names: list[str]) -> list[Alphabet]:
    tree: dict[PurePosixPath, dict[str, list[str]]] = {}
    for name in names:
        character = PurePosixPath(name).parent
        tree.setdefault(character.parent, {}).setdefault(character.name, []).append(name)
    alphabets = [list(characters.values()) for characters in tree.values()]
    if len(alphabets) < WAYS or any(len(each) < 2 for letters in alphabets for each in letters):
        raise DataError(f"{path} needs {WAYS} alphabets, and two drawings of every character")
    return alphabets


def _episode(
    alphabets: list[Alphabet], match: str, random: np.random.Generator
) -> tuple[list[str], int]:
    """The names of six drawings, and the answer. Every choice is uniform."""
    chosen = [alphabets[index] for index in random.permutation(len(alphabets))[:WAYS]]
    characters = [alphabet[random.integers(len(alphabet))] for alphabet in chosen]
    supports = [character[random.integers(len(character))] for character in characters]
    answer = int(random.integers(WAYS))
    related = [characters[answer]] if match == "character" else chosen[answer]
    queries = [name for character in related for name in character if name != supports[answer]]
    return [*supports, queries[random.integers(len(queries))]], answer


def _ink(png: bytes, resolution: int, label: str) -> np.ndarray:
    try:
        with Image.open(BytesIO(png), formats=["PNG"]) as image:
            # Pillow widens the filter when it shrinks, which antialiases; a triangle cannot ring.
            paper = image.convert("L").resize((resolution, resolution), Image.Resampling.BILINEAR)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise DataError(f"cannot read {label}: {error}") from None
    return 255 - np.asarray(paper)
