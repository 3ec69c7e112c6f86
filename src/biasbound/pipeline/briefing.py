"""What a run says before its jobs, and after some have failed."""

import math
from collections.abc import Iterable, Sequence

from biasbound.pipeline.failures import ERROR_PREFIX
from biasbound.pipeline.hardware import Hardware
from biasbound.pipeline.job import Job
from biasbound.pipeline.layout import LOGS
from biasbound.pipeline.plan import Plan

_STOPPED = "It ended abruptly, as when memory, disk space or time runs out."


def outlook(plan: Plan, hardware: Hardware, pending: Sequence[Job]) -> str:
    if not pending:
        return f"biasbound: {plan.results}/ is up to date."
    minutes = sum(job.cost.core_minutes for job in pending)
    work = f"{minutes / 60:,.0f} hours" if minutes > 120 else f"{math.ceil(minutes)} min"
    text = (
        f"biasbound: run {plan.config.run!r} on {hardware.description}. {len(pending)} of "
        f"{len(plan.jobs)} jobs lie ahead: roughly {work} of one CPU core"
        + ("." if hardware.device == "cpu" else ", and far less on a GPU.")
    )
    largest = max(pending, key=lambda job: job.cost.memory_mb)
    if hardware.memory_mb and largest.cost.memory_mb > hardware.memory_mb:
        text += (
            f"\nbiasbound: warning: {largest.rule} for {largest.name} asks for "
            f"{largest.cost.memory_mb / 1000:.1f} GB and gets the {hardware.memory_mb / 1000:.1f} "
            "GB that there are (execution.memory_gb)."
        )
    return text


def failures(folders: Iterable[str]) -> str:
    """Their causes once more, since the jobs that went on have scrolled them away."""
    lines = []
    for folder in folders:
        log = LOGS / f"{folder}.log"
        text = log.read_text(errors="replace").strip()
        _, marked, cause = text.rpartition(ERROR_PREFIX)
        if not marked:
            cause = text.rpartition("\n")[2]
            if "Traceback (most recent call last)" not in text:
                cause = f"{cause}\n{_STOPPED}".strip()
        lines.append(f"biasbound: {folder} failed (see {log}):\n  " + cause.replace("\n", "\n  "))
    return "\n".join([*lines, "biasbound: finished work is kept; the next run goes on from there."])
