"""The precision of the matrix products in training."""

import torch

PRECISIONS = ("auto", "float32", "bfloat16")


def resolve_precision(precision: str, classification: bool, device: torch.device) -> str:
    """Rounding to bfloat16 can alone exceed a regression task's target, so "auto" never does it."""
    if precision != "auto":
        return precision
    return "bfloat16" if classification and has_bfloat16(device) else "float32"


def has_bfloat16(device: torch.device) -> bool:
    """In hardware: emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    probes = ("_is_avx512_bf16_supported", "_is_amx_tile_supported")
    return any(getattr(torch.cpu, probe, bool)() for probe in probes)
