"""Computing a frozen front's outputs once, and not at every step of training."""

import torch
from torch import fx, nn

from biasbound.certificates import tracing
from biasbound.certificates.classifier import Inputs, agree, outputs_of, run
from biasbound.support.devices import free_memory
from biasbound.support.errors import ModelError
from biasbound.support.progress import progress


def without_front(model: nn.Module, inputs: Inputs) -> tuple[nn.Module, Inputs]:
    """The rest of the model, which shares its layers, and that part's inputs.

    They are `model` and `inputs` themselves if the model cannot be traced, has no frozen front, or
    has one whose outputs do not fit in memory. This only saves time: errors are counted on `model`.
    """
    try:
        traced = tracing.trace(model, _is_frozen)
        if (cut := _last_frozen_cut(traced)) is None:
            return model, inputs
        front, rest = tracing.up_to(traced, cut), tracing.after(traced, cut)
        with torch.no_grad():
            features = run(front, inputs[:8])
            if not agree(run(model, inputs[:8]), run(rest, features.clone())):
                return model, inputs
    except ModelError:
        return model, inputs
    if len(inputs) * features[0].nbytes > free_memory(torch.device("cpu")) // 4:
        return model, inputs
    with progress("Running the frozen layers", len(inputs)) as advance:
        kept = Inputs(outputs_of(front, inputs, advance), model, inputs.batch_size)
    kept.dtype = None  # the front's own
    return rest, kept


def _is_frozen(module: nn.Module) -> bool:
    return not any(parameter.requires_grad for parameter in module.parameters())


def _last_frozen_cut(traced: fx.GraphModule) -> fx.Node | None:
    """The last value before anything trainable that is all the later nodes need of the earlier."""
    trainable = {n for n, p in traced.named_parameters(remove_duplicate=False) if p.requires_grad}
    cut, done, needed = None, set[fx.Node](), set[fx.Node]()
    for node in traced.graph.nodes:
        is_trainable = (node.op == "get_attr" and node.target in trainable) or (
            node.op == "call_module" and not _is_frozen(traced.get_submodule(node.target))
        )
        if is_trainable or node.op == "output":
            break
        done.add(node)
        needed = {value for value in (*needed, node) if not done.issuperset(value.users)}
        if needed == {node} and node.op != "placeholder":
            cut = node
    return cut
