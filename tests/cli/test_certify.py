import copy
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import nn

import biasbound as bb
from biasbound.cli.weights import read_network

CERTIFY = "certify model.pt data.npz --activation relu"


def network(*widths):
    """Near the identity, so that the largest input wins by a wide margin."""
    generator, layers = torch.Generator().manual_seed(0), []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
        noise = 0.02 * torch.randn(outputs, inputs + 1, generator=generator)
        layers[-2].weight.data = torch.eye(outputs, inputs) + noise[:, 1:]
        layers[-2].bias.data = noise[:, 0].clone()
    return nn.Sequential(*layers[:-1])


PRIOR = network(3, 5, 3)
MODEL = copy.deepcopy(PRIOR)
MODEL[2].weight.data += 0.001
Y = np.arange(300) % 2 * 2  # no point has the class of the middle output
X = 50 * np.eye(3)[Y] + np.random.default_rng(0).normal(size=(300, 3))


@pytest.fixture(autouse=True)
def files(command):
    torch.save(MODEL.state_dict(), "model.pt")
    save_file(PRIOR.state_dict(), "prior.safetensors")
    np.savez("data.npz", x=X, y=Y)


def test_the_certificate_is_the_librarys(command, device):
    options = f"--delta 0.01 --oracle global --choices 3 --device {device}"
    outcome = command(f"{CERTIFY} --prior prior.safetensors {options} --json")
    (record,) = outcome.records
    expected = bb.certify(MODEL, X, Y, PRIOR, 0.01, "global", choices=3, device=device)
    assert record["bound"] == expected.bound < 0.5
    assert (record["sample_error"], record["widths"]) == (0, [3, 5, 3])
    assert "i.i.d." in record["assumptions"][0]
    assert "output 1" in outcome.err
    assert not record["warnings"]


def with_a_front():
    layers = nn.Unflatten(1, (3, 1)), nn.Conv1d(3, 3, 1), nn.Flatten(), nn.BatchNorm1d(3)
    return nn.Sequential(*layers, nn.Dropout(), copy.deepcopy(PRIOR))


def test_the_command_takes_the_networks_that_the_library_takes(command):
    Path("my_nets.py").write_text(f"from {__name__} import with_a_front as build")
    prior = with_a_front().eval()
    prior[1].weight.data = torch.eye(3)[:, :, None]
    model = copy.deepcopy(prior)
    model[3].running_var += 0.001
    torch.save(model.state_dict(), "model.pt")
    save_file(prior.state_dict(), "prior.safetensors")
    command(CERTIFY).assert_refused("--model")
    words = "certify model.pt data.npz --oracle global --model"
    (record,) = command(f"{words} my_nets:build --prior prior.safetensors --json").records
    assert record["bound"] == bb.certify(model, X, Y, prior, oracle="global").bound < 0.5
    command(f"{words} my_nets:build").assert_refused("must be frozen")
    command(f"{words} torch.nn:ReLU").assert_refused("does not fit")
    command(f"{words} torch.nn:Linear").assert_refused("fails: TypeError")


def test_a_vacuous_bound_says_what_to_do(command):
    np.savez("data.npz", x=X[:8], y=Y[:8])
    assert "train_certified" in command(f"{CERTIFY} --oracle global").out
    assert "train_certified" in str(command(f"{CERTIFY} --oracle global --json").records)


def test_a_prior_that_is_the_network_itself_is_flagged(command):
    (record,) = command(f"{CERTIFY} --prior model.pt --json").records
    assert "prior equals the network" in record["warnings"][0]


def test_text_labels_need_the_order_of_the_outputs(command):
    labels = np.array(["west", "east, far", "north"])[Y]
    pd.DataFrame(X).assign(label=labels).to_csv("data.csv")
    words = "certify model.pt data.csv --activation ReLU --oracle global"
    command(words).assert_refused("--classes")
    command(f"{words} --classes west,north").assert_refused("3 outputs")
    command(f"{words} --classes west,east,up").assert_refused("row 3, column 'label'")
    right = command(f"{words} --classes", 'west, "east, far", north')
    assert "Linear[0](3, 5) -> ReLU -> Linear[2](5, 3)" in right.out
    assert "0.00% of the 300 points" in right.out
    assert "none of this can be checked" in right.out
    assert "errs on 100.0%" in command(f"{words} --classes north,east,west").err


def test_folder_names_are_not_numbered_by_sorting(command):
    for name in ("0", "2"):
        Path("images", name).mkdir(parents=True)
        Image.new("L", (3, 1)).save(f"images/{name}/a.png")
    command("certify model.pt images --activation relu").assert_refused("--classes")


def test_layers_are_ordered_by_their_numbers():
    deep = network(*[3] * 8)
    save_file({f"net.{name}": tensor for name, tensor in deep.state_dict().items()}, "deep")
    saved = read_network(Path("deep"))
    assert saved.layers == [f"net.{number}" for number in range(0, 14, 2)]
    x = torch.from_numpy(X)
    assert torch.allclose(saved.network.pre_activations(x)[-1], deep.double()(x))


def test_unnumbered_layers_need_their_order_even_in_a_checkpoint(command):
    state = {"head.weight": torch.eye(3), "body.weight": torch.eye(3).bfloat16()}
    torch.save({"state_dict": state, "epoch": 3}, "model.pt")
    command(CERTIFY).assert_refused("--layers")
    command(f"{CERTIFY} --layers body").assert_refused("each layer")
    assert read_network(Path("model.pt"), ["body", "head"]).layers == ["body", "head"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"1.weight": torch.ones(5), "1.bias": torch.ones(5)}, "1.weight [5], 1.bias [5]"),
        ({"1.running_mean": torch.ones(5)}, "1.running_mean"),
        ({"0.weight": torch.ones(5, 3, 1, 1)}, "0.weight [5, 3, 1, 1]"),
        ({"temperature": 2.0}, "temperature"),
        ({"2.bias": torch.ones(4)}, "2.bias [4]"),
        ({"2.weight": torch.ones(3, 4)}, "takes 4 inputs"),
        ({"0.weight": torch.ones(5, 4)}, "has 3 features"),
        ({"0.weight": torch.ones(5, 3, dtype=torch.int8)}, "torch.int8"),
        ({"0.bias": torch.full((5,), torch.nan)}, "0.bias has values that are not finite"),
        ({"2.weight": torch.ones(2, 5), "2.bias": torch.ones(2)}, "y[1]: the label 2 is not"),
    ],
)
def test_weights_of_another_network_are_refused(command, change, cause):
    torch.save(MODEL.state_dict() | change, "model.pt")
    command(CERTIFY).assert_refused(cause)


def test_nothing_is_unpickled(command):
    class Telltale:
        def __reduce__(self):
            return open, ("unpickled", "w")

    for content in (Telltale(), MODEL):
        torch.save(content, "model.pt")
        command(CERTIFY).assert_refused("state_dict()")
    assert not Path("unpickled").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("certify model.pt data.npz", "--activation"),
        ("certify model.pt data.npz --activation gelu", "only ReLU"),
        ("certify data.npz data.npz --activation relu", "neither safetensors"),
        ("certify cut data.npz --activation relu", "damaged safetensors"),
        (f"{CERTIFY} --prior absent", "absent does not exist"),
        (f"{CERTIFY} --delta 95", "delta"),
        (f"{CERTIFY} --oracle delphi", "oracle must be one of"),
    ],
)
def test_bad_input_exits_2_and_names_the_cause(command, words, cause):
    Path("cut").write_bytes(Path("prior.safetensors").read_bytes()[:-4])
    command(words).assert_refused(cause)
