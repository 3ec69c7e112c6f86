"""Reading any module as a front, followed by the longest ReLU chain that it ends in."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.nn import functional

from biasbound.certificates import tracing
from biasbound.certificates.classifier import eval_copy
from biasbound.certificates.sequential import linear_layer, read_tensor, refuse_hooks
from biasbound.support.errors import ModelError

NEXT_STEPS = (
    "biasbound.train_certified takes any architecture, and holdout_bound any finished model"
)

_RELUS = (functional.relu, functional.relu_, torch.relu, torch.relu_, "relu", "relu_")
_SOFTMAXES = {
    torch.softmax: (nn.Softmax, functional.softmax, torch.softmax, "softmax"),
    torch.log_softmax: (nn.LogSoftmax, functional.log_softmax, torch.log_softmax, "log_softmax"),
}
_DIFFER_IN_TRAINING = (nn.modules.dropout._DropoutNd, nn.modules.batchnorm._BatchNorm)


@dataclass(frozen=True)
class _Step:
    """A "linear", "relu" or "scale" step. The last is BatchNorm, whose weight is a vector."""

    kind: str
    weight: Any = None
    bias: Tensor | None = None


@dataclass(frozen=True)
class Chain:
    """The model is finish(layers(front(x))). `finish` keeps the order of the classes."""

    front: fx.GraphModule | None
    front_end: str  # the front's last step, for messages
    layers: nn.Sequential  # of Linear and ReLU, in float64
    finish: Callable[[Tensor], Tensor]


def read_chain(model: nn.Module) -> Chain:
    """Of the model in eval mode. The front is a copy, and BatchNorm is folded into the layers."""
    model = eval_copy(model)
    for path, module in model.named_modules(prefix=tracing.ROOT):
        refuse_hooks(module, path)
    traced = _trace(model)
    *nodes, output = (node for node in traced.graph.nodes if node.op != "get_attr")
    if output.args[0] is not nodes[-1]:
        raise ModelError("the model must return the one tensor that its last step computes")
    finish = _softmax(traced, nodes[-1]) if _follows(nodes) else None
    if finish:
        nodes.pop()
    steps: list[tuple[fx.Node, list[_Step]]] = []
    while _follows(nodes) and (step := _read_step(traced, nodes[-1])) is not None:
        steps.insert(0, (nodes.pop(), step))
    cut, end = nodes[-1], _describe(traced, nodes[-1])
    if not any(step.kind == "linear" for _, found in steps for step in found):
        raise ModelError(
            f"no Linear layer follows {end}, and certify needs a model that ends in Linear, ReLU, "
            f"Dropout and BatchNorm1d layers. {NEXT_STEPS}"
        )
    front = None
    if cut.op != "placeholder":
        # What has no weights may as well run in the front, where it needs no layer of its own.
        kept = list(dropwhile(lambda pair: all(s.kind == "relu" for s in pair[1]), steps))
        front, steps = tracing.up_to(traced, kept[0][0].all_input_nodes[0]), kept
    layers = _fold([step for _, found in steps for step in found])
    return Chain(front, end, layers, finish or nn.Identity())


def refuse_training_mode(model: nn.Module) -> None:
    for path, module in model.named_modules(prefix=tracing.ROOT):
        if module.training and isinstance(module, _DIFFER_IN_TRAINING):
            raise ModelError(
                f"{path} ({type(module).__name__}) is in training mode, in which the model is not "
                "one fixed classifier. Call model.eval() first"
            )


def _trace(model: nn.Module) -> fx.GraphModule:
    """A backbone that cannot be traced stays one step, as a front need not be looked into."""
    opaque: set[nn.Module] = set()
    for module in reversed(list(model.modules())):
        try:
            traced = tracing.trace(module, opaque.__contains__)
        except ModelError as error:
            if module is model:
                raise ModelError(f"{error}. {NEXT_STEPS}") from None
            opaque.add(module)
    return traced


def _follows(nodes: list[fx.Node]) -> bool:
    """Whether the last step takes the one before it, and otherwise only stored tensors."""
    sources = nodes[-1].all_input_nodes
    computed = [node for node in sources if node.op != "get_attr"]
    return len(nodes) > 1 and computed == [nodes[-2]] == sources[:1]


def _operation(traced: fx.GraphModule, node: fx.Node) -> Any:
    """A layer, a function, or the name of a tensor's method."""
    return traced.get_submodule(str(node.target)) if node.op == "call_module" else node.target


def _argument(node: fx.Node, place: int, name: str, default: Any = None) -> Any:
    return node.args[place] if place < len(node.args) else node.kwargs.get(name, default)


def _softmax(traced: fx.GraphModule, node: fx.Node) -> Callable[[Tensor], Tensor] | None:
    operation = _operation(traced, node)
    for function, forms in _SOFTMAXES.items():
        if operation in forms or type(operation) in forms:
            axis = getattr(operation, "dim", _argument(node, 1, "dim"))
            return partial(function, dim=1) if axis in (1, -1) else None
    return None


def _read_step(traced: fx.GraphModule, node: fx.Node) -> list[_Step] | None:
    """No step for what leaves a row as it is, and `None` for what is no part of a chain."""
    operation = _operation(traced, node)
    kind = type(operation)

    def read(values: Any) -> Any:
        if isinstance(values, fx.Node):
            owner, _, name = str(values.target).rpartition(".")
            values = getattr(traced.get_submodule(owner), name)
        return None if values is None else read_tensor(values, _describe(traced, node))

    if kind is nn.Linear:
        return [_Step("linear", read(operation.weight), read(operation.bias))]
    if operation is functional.linear:
        weight, bias = read(_argument(node, 1, "weight")), read(_argument(node, 2, "bias"))
        is_layer = weight.ndim == 2 and (bias is None or bias.shape == weight.shape[:1])
        return [_Step("linear", weight, bias)] if is_layer else None
    if kind is nn.ReLU or operation in _RELUS:
        return [_Step("relu")]
    if kind is nn.BatchNorm1d and operation.running_var is not None:
        gain = (read(operation.running_var) + operation.eps).rsqrt()
        gain = gain if operation.weight is None else gain * read(operation.weight)
        shift = -gain * read(operation.running_mean)
        return [
            _Step("scale", gain, shift if operation.bias is None else shift + read(operation.bias))
        ]
    is_idle = (
        kind in (nn.Identity, nn.Dropout, nn.AlphaDropout)
        or (kind is nn.Flatten and (operation.start_dim, operation.end_dim) == (1, -1))
        or (operation is functional.dropout and _argument(node, 2, "training", True) is False)
    )
    return [] if is_idle else None


def _fold(steps: list[_Step]) -> nn.Sequential:
    """Each BatchNorm joins the Linear layer beside it, or else becomes a diagonal one."""
    folded: list[_Step] = []
    for step in steps:
        kinds = [*(last.kind for last in folded[-1:]), step.kind]
        if kinds in (["linear", "scale"], ["scale", "linear"], ["scale", "scale"]):
            step = _composed(folded.pop(), step)
        folded.append(step)
    return nn.Sequential(*(nn.ReLU() if s.kind == "relu" else _linear(s) for s in folded))


def _composed(first: _Step, second: _Step) -> _Step:
    if len(first.weight) != second.weight.shape[-1]:
        raise ModelError(
            f"a layer of {len(first.weight)} outputs is followed by one of "
            f"{second.weight.shape[-1]} inputs. BatchNorm1d must act on flat rows"
        )
    shift = first.weight.new_zeros(len(first.weight)) if first.bias is None else first.bias
    if second.kind == "linear":
        weight, bias = second.weight * first.weight, second.weight @ shift
    else:
        weight, bias = (first.weight.t() * second.weight).t(), second.weight * shift
    kind = "linear" if weight.ndim == 2 else "scale"
    return _Step(kind, weight, bias if second.bias is None else bias + second.bias)


def _linear(step: _Step) -> nn.Linear:
    return linear_layer(step.weight if step.kind == "linear" else step.weight.diag(), step.bias)


def _describe(traced: fx.GraphModule, node: fx.Node) -> str:
    if node.op == "call_module":
        return f"{node.target} ({type(_operation(traced, node)).__name__})"
    name = getattr(node.target, "__name__", node.target)
    return "the input" if node.op == "placeholder" else f"the call of {name}"
