"""A folder of images as one array, at 8 bits. `load_files` keeps their depth and makes a task."""

from pathlib import Path

import numpy as np
from PIL import Image

from biasbound.support.checks import whole_number
from biasbound.support.errors import DataError, SettingError
from biasbound.support.progress import progress
from biasbound.tasks.image_folder import channels_first, list_images, read_image
from biasbound.tasks.images import unit_scale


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
