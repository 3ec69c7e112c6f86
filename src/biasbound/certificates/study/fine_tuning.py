"""Learning from the sample within a set distance of the prior."""

from collections.abc import Sequence

import torch

from biasbound.certificates.study.layers import Weights, finished, margins, pre_activations
from biasbound.certificates.study.splits import Points
from biasbound.certificates.study.steps import Schedule
from biasbound.support.errors import SettingError

_SCALE_POINTS = 4096
_MOMENTUM = 0.9
_TRAVEL = 30  # the first stride is this many radii over the number of steps
_TINY = 1e-30


def fine_tune(
    prior: Weights,
    points: Points,
    reach: Sequence[float],
    *,
    seed: int,
    steps: int,
    batch_size: int,
    temperature: float,
) -> Weights:
    """Projected descent on the smoothed error, mean sigmoid(-margin / (temperature * median)).

    Layer k stays within ||W_k - W0_k||_F <= reach[k] * gain_k, where gain_k is the mean length of
    the layer's output over that of its input. A layer with reach 0 stays exactly the prior's, and
    so needs no noise in a certificate. Cross-entropy would spend the distance on scaling up.
    """
    if len(reach) != len(prior):
        raise SettingError(f"reach has {len(reach)} values for {len(prior)} layers")
    moving = [k for k, share in enumerate(reach) if share > 0]
    if not moving:
        return list(prior)
    x, y = points.x[:_SCALE_POINTS], points.y[:_SCALE_POINTS]
    values = pre_activations(prior, x)
    lengths = [float(a.relu().norm(dim=1).mean()) + _TINY for a in (x.abs(), *values)]
    radii = {k: reach[k] * lengths[k + 1] / lengths[k] for k in moving}
    scale = temperature * float(margins(values[-1], y).abs().median()) + _TINY

    first = moving[0]
    inputs = pre_activations(prior[:first], points.x)[-1].relu() if first else points.x
    moves = {k: torch.zeros_like(prior[k], requires_grad=True) for k in moving}
    headings = {k: torch.zeros_like(prior[k]) for k in moving}
    schedule = Schedule(steps, seed, x.device)
    batch = schedule.batches(len(points.y), batch_size)

    def moved() -> Weights:
        return [w + moves[k] if k in moves else w for k, w in enumerate(prior)]

    def step() -> None:
        rows = batch()
        outputs = pre_activations(moved()[first:], inputs[rows])[-1]
        loss = torch.sigmoid(-margins(outputs, points.y[rows]) / scale).mean()
        stride = _TRAVEL / steps * (1 - schedule.share_done)
        for k, gradient in zip(moving, torch.autograd.grad(loss, [*moves.values()]), strict=True):
            headings[k].lerp_(gradient / (gradient.norm() + _TINY), 1 - _MOMENTUM)
            move = moves[k].data.addcmul_(headings[k], stride, value=-radii[k])
            move *= (radii[k] / move.norm()).clamp(max=1)

    schedule.run(step)
    return finished(moved())
