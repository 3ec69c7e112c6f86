"""From a user's model, prior and inputs to the ReLU networks and rows that the oracles take."""

from typing import Any, NamedTuple

import torch
from torch import nn

from biasbound.certificates import classifier, tracing
from biasbound.certificates.chain import NEXT_STEPS, Chain, read_chain, refuse_training_mode
from biasbound.certificates.classifier import Inputs, agree, eval_copy, state_of
from biasbound.certificates.network import ReluNetwork
from biasbound.certificates.sequential import is_plain_sequential, refuse_shared_parameters
from biasbound.support.errors import DataError, ModelError
from biasbound.support.progress import progress

Model = nn.Module | ReluNetwork

_BATCH_SIZE = 256


class Rebuilt(NamedTuple):
    network: ReluNetwork
    centre: ReluNetwork | None  # `None` is zero
    x: Any  # the network's inputs: the front's outputs, if there is a front


def rebuild(model: Model, prior: Model | None, x: Any, device: torch.device) -> Rebuilt:
    """A front is a fixed function of each point, so its outputs are as good a sample as `x`."""
    network, chain = read_model(model)
    network = network.to(device)
    if chain and isinstance(model, nn.Module):
        refuse_training_mode(model)
    centre, prior_chain = None, None
    if prior is not None:
        try:
            centre, prior_chain = read_model(prior)
        except ModelError as error:
            raise ModelError(f"in the prior, {error}") from None
        if isinstance(model, nn.Module) and isinstance(prior, nn.Module):
            refuse_shared_parameters(model, prior)
    elif isinstance(model, nn.Module):  # keeps added identity layers
        centre = ReluNetwork.from_sequential(chain.layers if chain else model, zeroed=True)
    prior_front = prior_chain.front if prior_chain else None
    if prior_front and state_of(prior_front) and not (chain and chain.front):
        raise ModelError("the prior has layers before its ReLU chain that the model lacks")
    if chain is None:
        return Rebuilt(network, centre, x)

    assert isinstance(model, nn.Module)
    as_passed = eval_copy(model).to(device)
    for copied, module in zip(as_passed.modules(), model.modules(), strict=True):
        copied.training = module.training
    inputs = Inputs(x, as_passed, _BATCH_SIZE)
    if chain.front:
        front = _frozen_front(chain, prior_front)
        x = classifier.fixed_outputs(front, inputs, "Running the frozen layers")
    else:
        inputs.x = x = _rows(inputs.x, network)
    _require_same_outputs(as_passed, inputs, network, chain, x)
    return Rebuilt(network, centre, x)


def read_model(model: Model) -> tuple[ReluNetwork, Chain | None]:
    """A Sequential of Linear, ReLU and Flatten is read as it stands, with no rounding."""
    if isinstance(model, ReluNetwork):
        return model, None
    if is_plain_sequential(model):
        return ReluNetwork.from_sequential(model), None
    chain = read_chain(model)
    return ReluNetwork.from_sequential(chain.layers), chain


def _frozen_front(chain: Chain, prior_front: nn.Module | None) -> nn.Module:
    """The prior's if it has one, since the model's may keep what it learned out of sight."""
    assert chain.front is not None
    fault = None
    if prior_front is not None:
        if name := classifier.first_difference(state_of(chain.front), state_of(prior_front)):
            fault = f"{name} differs from the prior's"
    elif unknown := [*state_of(chain.front), *tracing.opaque_steps(chain.front)]:
        fault = f"no prior has its {unknown[0]}"
    if fault:
        raise ModelError(
            f"the part of the model up to {chain.front_end} is not a chain of Linear and ReLU "
            f"layers, so it must be frozen and equal to the prior's, but {fault}. Buffers count "
            f"too: keep a frozen BatchNorm in eval mode while training. {NEXT_STEPS}"
        )
    return chain.front if prior_front is None else prior_front


def _rows(x: Any, network: ReluNetwork) -> Any:
    x = x.reshape(len(x), -1)
    if x.shape[1] != network.widths[0]:
        raise DataError(
            f"the first Linear layer takes rows of {network.widths[0]} numbers, not {x.shape[1]}"
        )
    return x


@torch.no_grad()
def _require_same_outputs(
    model: nn.Module, inputs: Inputs, network: ReluNetwork, chain: Chain, x: Any
) -> None:
    """Tracing can miss what a forward method does, so the model itself has the last word."""
    features = Inputs(x, nn.Identity(), _BATCH_SIZE)
    with progress("Checking the rebuilt network", len(inputs)) as advance:
        for batch, rows in zip(inputs.batches(), features.batches(), strict=True):
            rebuilt = chain.finish(network.pre_activations(_rows(rows, network))[-1])
            if not agree(
                classifier.run(model, batch if chain.front else batch.to(inputs.dtype)), rebuilt
            ):
                raise ModelError(
                    "the network that was rebuilt from the model does not give the model's "
                    "outputs. The model is not in eval mode, its front computes something else in "
                    f"the prior, or it does something that tracing cannot see. {NEXT_STEPS}"
                )
            advance(len(batch))
