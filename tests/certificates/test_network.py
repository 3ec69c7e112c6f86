import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from biasbound.certificates.network import ReluNetwork
from biasbound.support.errors import ModelError

LAYERS = {
    "linear": lambda: nn.Linear(4, 4),
    "no bias": lambda: nn.Linear(4, 4, bias=False),
    "relu": lambda: nn.ReLU(inplace=True),
    "flatten": nn.Flatten,
    "nested": lambda: nn.Sequential(nn.Linear(4, 4), nn.ReLU()),
}
KINDS = st.lists(st.sampled_from(list(LAYERS)), max_size=3)


def assert_same_outputs(model):
    x = torch.randn(20, 4, dtype=torch.float64)
    network = ReluNetwork.from_sequential(model)
    expected = copy.deepcopy(model).double()(x.clone())
    torch.testing.assert_close(network.pre_activations(x)[-1], expected)
    torch.testing.assert_close(network.to_sequential()(x), expected)


@given(KINDS, KINDS)
def test_any_order_of_the_three_layers_is_read_exactly(before, after):
    torch.manual_seed(0)
    assert_same_outputs(nn.Sequential(*(LAYERS[kind]() for kind in [*before, "linear", *after])))


def test_a_module_used_twice_counts_twice():
    linear, relu = nn.Linear(4, 4), nn.ReLU()
    model = nn.Sequential(linear, relu, linear, relu, linear)
    assert_same_outputs(model)
    assert len(ReluNetwork.from_sequential(model).squared_distances(None)) == 3


class Doubled(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def altered(change):
    layer = nn.Linear(4, 4)
    change(layer)
    return layer


@pytest.mark.parametrize(
    ("layer", "named"),
    [
        (nn.Dropout(), "Dropout"),
        (nn.LeakyReLU(), "LeakyReLU"),
        (nn.ReLU6(), "ReLU6"),
        (nn.Sequential(nn.BatchNorm1d(4)), r"\[0\] is a BatchNorm1d"),
        (Doubled(4, 4), "Doubled"),
        (Residual(nn.Linear(4, 4)), "Residual"),
        (nn.Flatten(0), "start_dim=0"),
        (nn.Linear(5, 4), "takes 5 inputs"),
        (nn.Linear(4, 4, device="meta"), "meta"),
        (nn.Linear(4, 4, dtype=torch.complex64), "complex64"),
        (altered(nn.utils.parametrizations.weight_norm), "ParametrizedLinear"),
        (altered(lambda layer: layer.register_forward_hook(lambda *_: None)), "hook"),
        (altered(lambda layer: layer.register_forward_pre_hook(lambda *_: None)), "hook"),
        (altered(lambda layer: setattr(layer, "forward", torch.tanh)), "replaced forward"),
    ],
)
def test_other_layers_are_refused_by_name_and_place(layer, named):
    with pytest.raises(ModelError, match=rf"model\[1\].*{named}"):
        ReluNetwork.from_sequential(nn.Sequential(nn.Linear(4, 4), layer))


def test_a_global_hook_is_refused():
    with (
        nn.modules.module.register_module_forward_hook(lambda *_: None),
        pytest.raises(ModelError, match="global forward hook"),
    ):
        ReluNetwork.from_sequential(nn.Sequential(nn.Linear(4, 4)))


@pytest.mark.parametrize(
    ("weights", "biases", "cause"),
    [
        ([], None, "one or more"),
        ([torch.ones(2)], None, "must be a matrix"),
        ([torch.ones(1, 3)], None, "one output"),
        ([torch.ones(2, 3), torch.ones(2, 3)], None, "takes 3 inputs"),
        ([torch.ones(2, 3)], [torch.ones(3)], r"biases\[0\]"),
        ([torch.full((2, 3), torch.nan)], None, "finite"),
    ],
)
def test_malformed_weights_are_refused(weights, biases, cause):
    with pytest.raises(ModelError, match=cause):
        ReluNetwork(weights, biases)


def test_a_tie_is_an_error():
    x = torch.tensor([[1.0, 1.0], [2.0, 1.0], [0.0, 1.0]])
    assert ReluNetwork([torch.eye(2)]).error(x, torch.zeros(3, dtype=torch.long)) == 2 / 3


def test_distances_count_biases_and_are_zero_only_for_equal_layers():
    eye = torch.eye(2, dtype=torch.float64)
    network = ReluNetwork([eye, eye, eye + 1e-200], [torch.tensor([3.0, 4.0]), None, None])
    moved = network.squared_distances(ReluNetwork([eye, eye, eye]))
    assert moved[:2] == [pytest.approx(25), 0]
    assert moved[2] > 0
    assert network.squared_distances(None) == pytest.approx([27, 2, 2])
