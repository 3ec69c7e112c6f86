"""A model's forward pass as a graph, which can be cut in two."""

from collections.abc import Callable, Iterable

from torch import fx, nn

from biasbound.support.errors import ModelError

ROOT = "model"  # what the graph's paths call the traced module


class _Holder(nn.Module):
    """Makes the model a submodule, so that a bare layer is traced like any other."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: object) -> object:
        return self.model(x)


class _Tracer(fx.Tracer):
    def __init__(self, is_opaque: Callable[[nn.Module], bool]) -> None:
        super().__init__()
        self.is_opaque = is_opaque
        self.proxy_buffer_attributes = True  # or a value computed from a buffer becomes a constant

    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return self.is_opaque(module) or super().is_leaf_module(module, name)


def trace(
    model: nn.Module, is_opaque: Callable[[nn.Module], bool] = lambda _: False
) -> fx.GraphModule:
    """The graph shares the model's layers. torch's own layers and opaque ones are single nodes."""
    holder = _Holder(model)
    try:
        graph = _Tracer(is_opaque).trace(holder)
    except Exception as error:  # the model's own code runs here, on stand-ins for tensors
        raise ModelError(f"torch.fx cannot trace the model's forward pass: {error}") from None
    return fx.GraphModule(holder, graph)


def opaque_steps(traced: fx.GraphModule) -> list[str]:
    """The paths of the layers that are not torch's own, and were not looked into."""
    paths = [str(node.target) for node in traced.graph.nodes if node.op == "call_module"]
    return [
        path for path in paths if not fx.Tracer().is_leaf_module(traced.get_submodule(path), "")
    ]


def up_to(traced: fx.GraphModule, cut: fx.Node) -> fx.GraphModule:
    """The part that computes `cut` from the model's input."""
    nodes = list(traced.graph.nodes)
    graph = fx.Graph()
    copies = _copy(graph, nodes[: nodes.index(cut) + 1], {})
    graph.output(copies[cut])
    return fx.GraphModule(traced, graph)


def after(traced: fx.GraphModule, cut: fx.Node) -> fx.GraphModule:
    """The part that computes the model's output from `cut`, the only earlier value it may use."""
    nodes = list(traced.graph.nodes)
    graph = fx.Graph()
    _copy(graph, nodes[nodes.index(cut) + 1 :], {cut: graph.placeholder("features")})
    return fx.GraphModule(traced, graph)


def _copy(
    graph: fx.Graph, nodes: Iterable[fx.Node], copies: dict[fx.Node, fx.Node]
) -> dict[fx.Node, fx.Node]:
    for node in nodes:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    return copies
