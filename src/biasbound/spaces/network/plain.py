"""The reference: an ordinary float32 PyTorch loop, with autograd and torch.optim.Adam."""

import torch
from torch import nn

from biasbound.spaces.network.data import TaskTensors
from biasbound.spaces.network.recipe import Layers, Recipe


def build_model(layers: Layers, device: torch.device) -> nn.Sequential:
    """Linear layers with these weights and a ReLU between each two."""
    modules: list[nn.Module] = []
    for weight, bias in layers:
        linear = nn.Linear(weight.shape[1], weight.shape[0], device="meta")  # draws no numbers
        linear.weight = nn.Parameter(weight.to(device, copy=True))
        linear.bias = nn.Parameter(bias.to(device, copy=True))
        modules += [linear, nn.ReLU()]
    return nn.Sequential(*modules[:-1])


class PlainTrainer:
    def __init__(self, recipe: Recipe, data: TaskTensors, layers: Layers) -> None:
        self.recipe, self.data = recipe, data
        self.model = build_model(layers, data.device)
        self.optimizer = torch.optim.Adam(self.model.parameters(), lr=recipe.learning_rate)

    def train(self, points: torch.Tensor) -> None:
        for batch in points.to(self.data.device).split(self.recipe.batch_size):
            outputs = self.model(self.data.x_train[batch])
            loss = nn.functional.mse_loss(outputs, self.data.y_train[batch])
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()

    def layers(self) -> Layers:
        linears = [module for module in self.model if isinstance(module, nn.Linear)]
        return [(linear.weight.detach(), linear.bias.detach()) for linear in linears]
