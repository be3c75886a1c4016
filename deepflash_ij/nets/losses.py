"""What training minimises. Each takes the target and the network's logits."""

from typing import Any

from keras import ops

from deepflash_ij.pixels.disturb import TWINS
from deepflash_ij.pixels.layers import ANNOTATED, CORE, OUTLINE, VOTES

_STEADINESS = 12


def votes_outline_core(target: Any, logits: Any, core_weight: float = 1) -> Any:
    """Cross-entropy of the three maps, over the annotated pixels. Cores matter only inside cells."""
    entropy = ops.binary_crossentropy(target[..., :ANNOTATED], logits, from_logits=True)
    each = 2 * entropy[..., VOTES] + entropy[..., OUTLINE] + core_weight * target[..., OUTLINE] * entropy[..., CORE]
    return ops.mean(each * target[..., ANNOTATED], axis=(1, 2))


def steady_votes_outline_core(target: Any, logits: Any) -> Any:
    """For nuclei, which often touch: the same, plus the disagreement between the first crops and their twins.

    Without it the network judges brightness by the finest noise, and a blurred copy counts more cells.
    """
    outline = ops.sigmoid(logits[..., OUTLINE])
    unsteady = ops.mean(ops.square(outline[:TWINS] - outline[-TWINS:]))
    return votes_outline_core(target, logits, core_weight=2.5) + _STEADINESS * unsteady


def weighted_entropy_and_dice(target: Any, logits: Any) -> Any:
    """The paper's loss, for a target of one expert's mask and each pixel's weight w.

    sum(w * entropy) / sum(w) + 1 - (2 * sum(w * y * p) + 1) / (sum(w * y) + sum(w * p) + 1)
    """
    mask, weight, logit = target[..., 0], target[..., 1], logits[..., 0]
    probability = ops.sigmoid(logit)
    entropy = ops.sum(weight * ops.binary_crossentropy(mask, logit, from_logits=True)) / (ops.sum(weight) + 1e-6)
    dice = (2 * ops.sum(weight * mask * probability) + 1) / (ops.sum(weight * (mask + probability)) + 1)
    return entropy + 1 - dice
