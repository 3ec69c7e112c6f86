import numpy as np
import pytest
import torch
from scipy import stats
from torch import nn

from biasbound.spaces.network.recipe import Recipe
from biasbound.spaces.rare.training import LatentTraining, seeded
from biasbound.tasks.task import Task

CPU = torch.device("cpu")


def blobs(kind="classification", train=22, test=140):
    random = np.random.default_rng(0)
    labels = np.arange(train + test) % 3
    x = random.normal(size=(train + test, 2, 2)) + labels[:, None, None]
    y = labels if kind == "classification" else np.sin(x[:, 0, 0])
    return Task(x[:train], y[:train], x[train:], y[train:], kind)


def plain_loop(task, recipe, layers, orders):
    modules = []
    for matrix, bias in layers:
        linear = nn.Linear(*matrix.shape, dtype=torch.float64)
        linear.load_state_dict({"weight": matrix.T, "bias": bias[0]})
        modules += [linear, nn.ReLU()]
    model = nn.Sequential(nn.Flatten(), *modules[:-1])
    optimizer = torch.optim.Adam(model.parameters(), lr=recipe.learning_rate)
    x, y = torch.tensor(task.x_train), torch.tensor(task.targets_train)
    for order in orders:
        for batch in order.split(recipe.batch_size):
            optimizer.zero_grad()
            nn.functional.mse_loss(model(x[batch]), y[batch]).backward()
            optimizer.step()
    return model(torch.tensor(task.x_test)).detach().numpy()


@pytest.mark.parametrize(("kind", "depth"), [("classification", 2), ("regression", 0)])
def test_batched_training_is_the_plain_loop(device, kind, depth):
    task, recipe = blobs(kind), Recipe(6, depth, epochs=3, batch_size=8, learning_rate=0.02)
    training = LatentTraining(task, recipe, torch.device(device), torch.float64)
    training.group = 2
    latents = torch.randn(3, training.dimension, generator=seeded(CPU, 0)).to(device, torch.float64)
    layers = training.layers(training.initial_weights(latents))
    losses, error_rates = training(latents), training.error_rates(latents)
    for i in range(3):
        orders = [training.shuffle(latents, epoch)[i].cpu() for epoch in range(3)]
        outputs = plain_loop(task, recipe, [(m[i], b[i]) for m, b in layers], orders)
        expected = np.mean((outputs - task.targets_test) ** 2)
        assert float(losses[i]) == pytest.approx(expected, rel=1e-9)
        if kind == "classification":
            assert float(error_rates[i]) == pytest.approx(np.mean(outputs.argmax(1) != task.y_test))


def test_latents_give_pytorchs_initialisation():
    training = LatentTraining(blobs(), Recipe(7, 1, 1, 8, 0.01), CPU)
    latents = torch.randn(300, training.dimension, generator=seeded(CPU, 1))
    weights = training.initial_weights(latents)
    torch.manual_seed(0)
    for matrix, bias in training.layers(weights):
        linears = [nn.Linear(*matrix.shape[1:]) for _ in range(300)]
        for ours, name in ((matrix, "weight"), (bias, "bias")):
            theirs = torch.cat([getattr(linear, name).detach().flatten() for linear in linears])
            assert stats.ks_2samp(ours.flatten(), theirs).pvalue > 1e-3


def test_shuffles_are_uniform_and_independent_between_epochs():
    training = LatentTraining(blobs(train=3), Recipe(2, 0, 2, 1, 0.01), CPU)
    latents = torch.randn(7200, training.dimension, generator=seeded(CPU, 2))
    both = torch.cat([training.shuffle(latents, epoch) for epoch in range(2)], dim=1)
    counts = both.unique(dim=0, return_counts=True)[1]
    assert len(counts) == 36
    assert stats.chisquare(counts).pvalue > 1e-3


def test_a_diverged_network_has_an_infinite_loss(device):
    training = LatentTraining(blobs(), Recipe(8, 2, 2, 8, 1e30), torch.device(device))
    losses = training.sample(5, seeded(training.device, 0))
    assert losses.isposinf().any()
    assert not losses.isnan().any()


def test_the_callers_autocast_changes_nothing(device):
    training = LatentTraining(blobs(), Recipe(4, 1, 1, 8, 0.01), torch.device(device))
    expected = training.sample(4, seeded(training.device, 0))
    with torch.autocast(device, torch.bfloat16):
        assert torch.equal(training.sample(4, seeded(training.device, 0)), expected)
