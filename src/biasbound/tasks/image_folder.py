"""Listing the images in one folder for each class, and opening them safely."""

import struct
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile

from biasbound.support.errors import BiasboundError, DataError
from biasbound.tasks.class_folders import ClassFolders, list_class_folders

IMAGE_SUFFIXES = tuple(".bmp .gif .jpeg .jpg .pbm .pgm .png .ppm .tif .tiff .webp".split())  # noqa: SIM905
# Pillow goes by content, and some of the formats left out here run another program.
_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
_DAMAGE = (
    ArithmeticError,
    EOFError,
    LookupError,
    OSError,
    SyntaxError,
    TypeError,
    ValueError,
    struct.error,
    Image.DecompressionBombError,
)
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def list_images(folder: Path) -> tuple[list[Path], np.ndarray]:
    """The files named as images, at any depth in each class's folder, and their classes' names."""
    return labelled_images(folder, list_class_folders(folder), has_image_suffix)


def labelled_images(
    folder: Path, listing: ClassFolders, is_image: Callable[[Path], bool]
) -> tuple[list[Path], np.ndarray]:
    found = {name: list(filter(is_image, paths)) for name, paths in listing.classes.items()}
    layout = f"images belong in one folder for each class, as in {folder / 'cat' / '1.png'}"
    if loose := next(filter(is_image, listing.loose), None):
        raise DataError(f"{loose} has no class: {layout}")
    if not found:
        raise DataError(f"{folder} holds no folder: {layout}")
    if empty := [name for name, paths in found.items() if not paths]:
        raise DataError(f"{folder / empty[0]} holds no image ({', '.join(_FORMATS)})")
    labels = np.repeat(list(found), [len(paths) for paths in found.values()])
    return [path for paths in found.values() for path in paths], labels


def has_image_suffix(path: Path) -> bool:
    return path.name.lower().endswith(IMAGE_SUFFIXES)


def read_image(path: Path) -> Image.Image:
    """Upright, in 8-bit grey ("L") or colour ("RGB"), with white behind what is transparent."""
    with opened_image(path) as stored:
        image = upright(stored)
        if has_sixteen_bit_grey(stored):  # Pillow's own conversion clips instead of scaling
            return Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
        if image.mode in ("I", "F"):
            raise ValueError("its 32-bit pixels have no known range; save it with 8 or 16 bits")
        return flattened(image, 255)


@contextmanager
def opened_image(path: Path) -> Iterator[ImageFile.ImageFile]:
    """Damage that shows within the block is reported with the file's name."""
    try:
        if not path.is_file():  # a pipe would never end
            raise ValueError("it is a broken link, or not a regular file")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow's, of metadata, name no file
            with Image.open(path, formats=_FORMATS) as image:
                yield image
    except BiasboundError:
        raise
    except _DAMAGE as error:
        raise DataError(f"cannot read the image {path}: {error}") from None


def has_sixteen_bit_grey(stored: Image.Image) -> bool:
    return stored.mode.startswith("I;16") or (stored.mode == "I" and stored.format != "TIFF")


def orientation(image: Image.Image) -> int | None:
    """By EXIF's numbers, of which 1 is upright. None if the EXIF data are damaged."""
    try:
        turn = image.getexif().get(ExifTags.Base.Orientation, 1)
        return int(turn) if turn in _TURNS else 1
    except _DAMAGE:
        return None


def upright(stored: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` also rewrites the EXIF data, and fails if any are malformed."""
    stored.load()  # which turns a TIFF image, and clears its orientation
    turn = _TURNS.get(orientation(stored) or 1)
    return stored if turn is None else stored.transpose(turn)


def flattened(image: Image.Image, shade: int) -> Image.Image:
    """In mode "L" or "RGB", with this shade of grey behind what is transparent."""
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        ground = Image.new("RGBA", image.size, (shade, shade, shade, 255))
        image = Image.alpha_composite(ground, image.convert("RGBA"))
    return image.convert(mode)


def channels_first(image: Image.Image) -> np.ndarray:
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)
