"""What the convolutional models share."""

from torch import nn

from biasbound.support.errors import ModelError


def image_shape(input_shape: tuple[int, ...], model: str, smallest: int) -> tuple[int, int, int]:
    if len(input_shape) != 3 or min(input_shape[1:]) < smallest:
        raise ModelError(
            f"{model} needs images of shape (channels, height, width), at least {smallest} pixels "
            f"a side, but the task's points have shape {input_shape}"
        )
    channels, height, width = input_shape
    return channels, height, width


def convolution(inputs: int, outputs: int, *, pool: bool = False) -> nn.Module:
    """3 x 3 convolution, batch normalisation and ReLU; `pool` halves the image's sides."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
        *([nn.MaxPool2d(2)] if pool else []),  # before the rest, which then has a quarter to do
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )
