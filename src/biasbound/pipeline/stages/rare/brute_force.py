"""Train independent small networks and keep every test loss."""

import numpy as np
import torch

from biasbound.pipeline.context import JobContext
from biasbound.pipeline.stages.rare.small_space import small_space
from biasbound.report.records.rare_samples import BruteForce, SmallRecipe
from biasbound.spaces.baseline import constant_loss
from biasbound.spaces.rare.training import seeded
from biasbound.support.progress import progress
from biasbound.support.records import write_arrays

_BLOCK = 50_000  # an interrupted job loses at most one block
_NETWORKS_FOR_ERROR_RATE = 100


def run(job: JobContext) -> None:
    task, training = small_space(job)
    count, seed = job.settings["count"], job.settings["seed"]
    files = []
    with progress(f"Training {count:,} networks", count) as advance:
        for block, start in enumerate(range(0, count, _BLOCK)):
            size, path = min(_BLOCK, count - start), job.folder / f"losses-{block:04}.npz"
            if not path.exists():
                losses = training.sample(size, seeded(training.device, seed, 1, block))
                write_arrays(path, {"losses": losses.cpu().numpy()})
            files.append(path.name)
            advance(size)
    error_rate = None
    if task.kind == "classification":
        shape = _NETWORKS_FOR_ERROR_RATE, training.dimension
        latents = torch.randn(
            shape, generator=seeded(training.device, seed, 2), device=training.device
        )
        error_rate = np.mean(training.error_rates(latents).tolist())
    job.write(
        BruteForce(
            files=files,
            task=task.name,
            notes=list(task.notes),
            n_train=task.n_train,
            n_test=task.n_test,
            pool=job.settings["data"]["pool"],
            recipe=SmallRecipe(**job.settings["recipe"]),
            sizes=training.recipe.sizes(task.features, task.outputs),
            constant_loss=constant_loss(task),
            error_rate=error_rate,
        )
    )
