"""LeNet-5's layer sizes, in their usual present form: ReLU, max pooling and a linear output."""

from torch import nn

from biasbound.spaces.zoo.parts import image_shape


def build(input_shape: tuple[int, ...], outputs: int) -> nn.Module:
    channels, *sides = image_shape(input_shape, "LeNet-5", smallest=12)
    padding = 2 if min(sides) < 32 else 0  # it was designed for MNIST padded to 32 pixels
    height, width = (((side + 2 * padding - 4) // 2 - 4) // 2 for side in sides)
    return nn.Sequential(
        nn.Conv2d(channels, 6, 5, padding=padding),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(6, 16, 5),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(16 * height * width, 120),
        nn.ReLU(),
        nn.Linear(120, 84),
        nn.ReLU(),
        nn.Linear(84, outputs),
    )
