"""One network that is trained again and again, on different cells and channels."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import log_softmax

from deepflash_ij.core.options.classify import PAPER_EPOCHS, STEPS, ClassifyTrainOptions
from deepflash_ij.nets.cell_infer import logits
from deepflash_ij.nets.device import gpus
from deepflash_ij.nets.fit import Fitted, Plan, Trainer, Validation, load_weights
from deepflash_ij.pixels.cell_batches import balanced_batches, paper_cell_batches, paper_epoch
from deepflash_ij.workflows.classify.examples import Examples

Subset = tuple[int, ...]
"""Indices of channels."""
_PAPER_RATES = {"adam": 1e-3, "sgd": 1e-4}


class Learner:
    """Channels outside a subset are blanked, so one traced network serves every subset."""

    def __init__(self, examples: Examples, options: ClassifyTrainOptions) -> None:
        gpus()
        from deepflash_ij.nets import fcn

        self._examples, self._options = examples, options
        self.paper = options.preset == "paper"
        self._plan = Plan(options.steps or STEPS, 8e-3, weight_decay=0.05, seed=options.seed, device=options.device)
        if self.paper:
            rate = _PAPER_RATES[options.optimizer]
            self._plan = replace(
                self._plan, learning_rate=rate, anneal=False, weight_decay=0.0, optimizer=options.optimizer
            )
        sizes = {"channels": len(examples.channel_labels), "classes": len(examples.classes)}
        self._trainer = Trainer(lambda: fcn.build(examples.geometry["design"], **sizes), fcn.cross_entropy, self._plan)

    def _shown(self, subset: Subset) -> np.ndarray:
        return np.array([*(index in subset for index in range(len(self._examples.channel_labels))), 1], np.float32)

    def _crops(self, cells: np.ndarray) -> Sequence[np.ndarray]:
        return [self._examples.crops[index] for index in cells]

    def logits(self, cells: np.ndarray, subset: Subset) -> np.ndarray:
        """Of the network as it was last trained."""
        shown, network = self._shown(subset), self._trainer.network
        return logits(lambda batch: network.predict_on_batch(batch * shown), self._crops(cells)).astype(np.float64)

    def loss(self, cells: np.ndarray, subset: Subset) -> float:
        logs = log_softmax(self.logits(cells, subset), axis=1)
        return -float(logs[np.arange(len(cells)), self._examples.labels[cells]].mean())

    def prior(self, train: np.ndarray) -> np.ndarray:
        """What to add to the logits of a network that trained on these cells, so that they imply their prevalence.

        Our batches show all classes equally often. The paper's weights have already restored the prevalence.
        """
        counts = np.bincount(self._examples.labels[train])
        return np.zeros(len(counts)) if self.paper else np.log(counts / counts.sum())

    def fit(
        self, train: np.ndarray, subset: Subset, *, validate: np.ndarray | None = None, done: Callable[[float], None]
    ) -> Fitted:
        """`done` is told the share of the steps that are over."""
        labels, plan, validation = self._examples.labels[train], self._plan, None
        if validate is not None:
            plan = replace(plan, steps=self._options.steps or PAPER_EPOCHS * paper_epoch(labels))
            validation = Validation(lambda _: self.loss(validate, subset), every=paper_epoch(labels))
        batches = (paper_cell_batches if self.paper else balanced_batches)(
            self._crops(train), labels, self._shown(subset), seed=plan.seed
        )

        def progress(stage: Any, share: float, total: Any) -> None:
            done(share)

        fitted = self._trainer.fit(batches, plan, progress=progress, validation=validation)
        load_weights(self._trainer.network, fitted.weights)
        return fitted
