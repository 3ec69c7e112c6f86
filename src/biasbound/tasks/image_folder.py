"""Images in one folder for each class."""

import struct
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from biasbound.support.checks import whole_number
from biasbound.support.errors import DataError, SettingError
from biasbound.support.progress import progress
from biasbound.tasks.class_folders import list_class_folders
from biasbound.tasks.images import unit_scale

IMAGE_SUFFIXES = (
    ".bmp",
    ".gif",
    ".jpeg",
    ".jpg",
    ".pbm",
    ".pgm",
    ".png",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
)
# Pillow goes by content, and some of the formats left out here run another program.
_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
_DAMAGE = (OSError, EOFError, SyntaxError, ValueError, struct.error, Image.DecompressionBombError)


def read_image_folder(
    folder: Path, size: int | None = None, channels: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Float32 images of shape (n, channels, height, width) in [0, 1], and their classes' names.

    Each is resized to `size` x `size`; without it, all must be of one size. Without `channels`,
    there is one if every image is grey, else three.
    """
    if channels not in (None, 1, 3):
        raise SettingError(f"channels must be 1 or 3, not {channels!r}")
    side = None if size is None else whole_number(size, "size")
    paths, labels = list_images(folder)
    images: list[np.ndarray] = []
    with progress(f"Reading {folder}", len(paths)) as advance:
        for path in paths:
            image = read_image(path)
            if side is not None:
                image = image.resize((side, side), Image.Resampling.BILINEAR)
            if images and image.size != (first := images[0].shape[:0:-1]):
                raise DataError(
                    f"{path} is {image.width} x {image.height} pixels, but {paths[0]} is "
                    f"{first[0]} x {first[1]}: give a size to resize them to"
                )
            images.append(channels_first(image.convert("L") if channels == 1 else image))
            advance(1)
    shape = (channels or max(map(len, images)), *images[0].shape[1:])
    return unit_scale(np.stack([np.broadcast_to(image, shape) for image in images])), labels


def list_images(folder: Path) -> tuple[list[Path], np.ndarray]:
    """The images at any depth in each class's folder, sorted, and their classes' names."""
    listing = list_class_folders(folder)
    found = {name: list(filter(_is_image, paths)) for name, paths in listing.classes.items()}
    layout = f"images belong in one folder for each class, as in {folder / 'cat' / '1.png'}"
    if loose := list(filter(_is_image, listing.loose)):
        raise DataError(f"{loose[0]} has no class: {layout}")
    if not found:
        raise DataError(f"{folder} holds no folder: {layout}")
    if empty := [name for name, paths in found.items() if not paths]:
        raise DataError(f"{folder / empty[0]} holds no image ({', '.join(IMAGE_SUFFIXES)})")
    labels = np.repeat(list(found), [len(paths) for paths in found.values()])
    return [path for paths in found.values() for path in paths], labels


def read_image(path: Path) -> Image.Image:
    """Upright, in 8-bit grey ("L") or colour ("RGB"), with white behind what is transparent."""
    try:
        with Image.open(path, formats=_FORMATS) as stored:
            image = ImageOps.exif_transpose(stored)
            # Pillow's own conversion of 16 bits clips instead of scaling.
            if image.mode.startswith("I;16") or (image.mode == "I" and stored.format != "TIFF"):
                return Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
        if image.mode in ("I", "F"):
            raise ValueError("its 32-bit pixels have no known range; save it with 8 or 16 bits")
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return image.convert(mode)
    except _DAMAGE as error:
        raise DataError(f"cannot read the image {path}: {error}") from None


def channels_first(image: Image.Image) -> np.ndarray:
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)


def _is_image(path: Path) -> bool:
    return path.name.lower().endswith(IMAGE_SUFFIXES)
