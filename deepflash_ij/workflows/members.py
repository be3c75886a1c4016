"""Follow a recipe once for each network of a model. Most models have one."""

import time
from collections.abc import Callable, Sequence

from deepflash_ij.core.options.training import FitOptions
from deepflash_ij.core.progress import Progress
from deepflash_ij.nets.device import gpus
from deepflash_ij.nets.fit import Fitted, Plan, Trainer, Weights
from deepflash_ij.workflows.recipes import Recipe


def fit_members(
    recipe: Recipe,
    options: FitOptions,
    channels: int,
    starts: Sequence[Weights],
    deadline: float,
    *,
    progress: Progress,
    checkpoint: Callable[[Sequence[Fitted]], None] | None,
) -> list[Fitted]:
    """Members start from `starts` in turn, or from nothing, and share the time until `deadline`."""
    gpus()
    from deepflash_ij.nets import losses, unet

    members: list[Fitted] = []

    def overall(stage: str, done: float, total: float) -> None:
        progress(stage, len(members) + done / total, options.ensemble)

    for number in range(options.ensemble):
        now = time.monotonic()
        plan = Plan(
            recipe.steps,
            recipe.learning_rate,
            recipe.anneal,
            recipe.weight_decay,
            deadline=now + (deadline - now) / (options.ensemble - number),
            seed=options.seed + number,
            device=options.device,
            mixed=True,
        )
        trainer = Trainer(lambda: unet.build(recipe.architecture, channels), getattr(losses, recipe.loss), plan)
        fitted = trainer.fit(
            recipe.batches,
            plan,
            start=starts[number % len(starts)] if starts else None,
            progress=overall,
            checkpoint=(lambda state: checkpoint([*members, state])) if checkpoint else None,
        )
        members.append(fitted)
    return members
