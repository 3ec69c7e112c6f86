"""The bound on a drawn model's test error, with every term that it is made of."""

import math
from dataclasses import dataclass, field
from typing import Any

from biasbound.certificates import assumptions, inequality
from biasbound.certificates.certificate import printed
from biasbound.certificates.drawn.posterior import LEVELS, LayerPosterior

_LAYERS_SHOWN = 8


@dataclass(frozen=True)
class DrawnCertificate:
    """With probability 1 - delta over the sample and the draw, the test error is at most `bound`.

    bound = klinv(sample_error, complexity). docs/proofs.md has the proof.
    """

    delta: float
    points: int  # m
    errors: int  # of the model, on the sample
    classes: int
    log_ratios: tuple[float, ...]  # ln(Q(w) / P(w)) of each layer
    choices: int
    draws: int  # how many were compared
    draw: int  # the number of the one that was kept
    seed: int
    posterior: tuple[LayerPosterior, ...] = field(repr=False, compare=False)
    model_digest: str = field(default="", repr=False, compare=False)  # of its state dict

    @property
    def sample_error(self) -> float:
        return self.errors / self.points

    @property
    def log_ratio(self) -> float:
        return math.fsum(self.log_ratios)

    @property
    def settings(self) -> int:
        """N: every combination of the layers' scales, times the draws and the caller's choices."""
        return setting_count(len(self.posterior), self.draws, self.choices)

    @property
    def complexity(self) -> float:
        """c = (ln(Q(w) / P(w)) + ln(2 N sqrt(m) / delta)) / m. A negative ratio counts as 0."""
        ratio = max(self.log_ratio, 0.0)
        return inequality.complexity(ratio, self.settings, self.points, self.delta)

    @property
    def bound(self) -> float:
        return inequality.kl_inverse(self.sample_error, self.complexity)

    @property
    def vacuous(self) -> bool:
        """Whether the bound is no better than the error of guessing a class at random."""
        return self.bound >= 1 - 1 / self.classes

    @property
    def advice(self) -> str | None:
        """Why the bound is vacuous, and what to do next."""
        if not self.vacuous:
            return None
        union = self.complexity * self.points - max(self.log_ratio, 0.0)
        return (
            f"The bound is no better than guessing. The model errs on {self.sample_error:.1%} of "
            f"the {self.points:,} points, its weights cost {self.log_ratio:,.0f} nats and the "
            f"union bound {union:,.0f}; a useful bound needs several points for each nat. Use "
            "more points or steps, freeze more layers, start from a prior trained on other data, "
            "or hold points out and use holdout_bound."
        )

    @property
    def assumptions(self) -> tuple[str, ...]:
        choices = assumptions.counted_in_choices("calls, with any priors, settings or seeds")
        return assumptions.INDEPENDENT, assumptions.FIXED_PRIOR, assumptions.ONE_FUNCTION, choices

    def to_record(self) -> dict[str, Any]:
        names = ["bound", "vacuous", "delta", "points", "errors", "sample_error", "classes"]
        names += ["log_ratio", "complexity", "choices", "draws", "draw", "seed"]
        layers = [
            {"names": list(layer.names), "level": layer.level, "scale": layer.scale, "log_ratio": r}
            | ({} if layer.padding_row is None else {"padding_row": layer.padding_row})
            for layer, r in zip(self.posterior, self.log_ratios, strict=True)
        ]
        record = {name: getattr(self, name) for name in names}
        return record | {"log_settings": math.log(self.settings), "layers": layers}

    def __str__(self) -> str:
        layers = sorted(zip(self.log_ratios, self.posterior, strict=True), key=lambda p: -p[0])
        terms = {
            "points m": f"{self.points:,}",
            "error on the sample e": f"{self.sample_error:.6g} ({self.errors:,} points)",
            "ln(Q(w) / P(w))": f"{self.log_ratio:.6g}",
        }
        for ratio, layer in layers[:_LAYERS_SHOWN]:
            terms[f"  {layer.names[0]} "] = f"{ratio:.6g}, at the prior's scale {layer.scale:.3g}"
        if rest := layers[_LAYERS_SHOWN:]:
            terms[f"  {len(rest)} more layers"] = f"{sum(ratio for ratio, _ in rest):.6g}"
        terms["ln N"] = (
            f"{math.log(self.settings):.6g}, for {len(LEVELS):,} scales in each layer, "
            f"{self.draws:,} draws and {self.choices:,} choices"
        )
        terms["complexity c"] = f"{self.complexity:.6g}"
        formula = "bound = klinv(e, c), c = (ln(Q(w) / P(w)) + ln(2 N sqrt(m) / delta)) / m"
        return printed(self, "the sample and the draw", terms, formula)


def setting_count(layers: int, draws: int, choices: int) -> int:
    return len(LEVELS) ** layers * draws * choices
