"""Train a bundled model from the public data: python -m scripts.train_bundled DATA cfos"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import cyclopts

from deepflash_ij.cli.progress import shown
from deepflash_ij.core.options.training import FitOptions
from deepflash_ij.library.catalogue import BUNDLED
from deepflash_ij.library.store import SUFFIX, save_model
from deepflash_ij.workflows.fitting import SegmenterModel, fit_segmenter
from scripts.public_data import CFOS_LABS, CREDIT, hippocampus, other_lab

_FIELDS = "24 confocal fields of mouse hippocampus, each outlined by five experts"


def train_cfos(data: Path, *, labs: Sequence[str] = CFOS_LABS, steps: int = 14000) -> SegmenterModel:
    annotated = hippocampus(data, "cFOS").annotated()
    annotated += [each for lab in labs for each in other_lab(data, lab).annotated()]
    with shown() as progress:
        return fit_segmenter(annotated, FitOptions(cells="nuclei", augment="wide", steps=steps), progress=progress)


def train_pv(data: Path) -> SegmenterModel:
    with shown() as progress:
        options = FitOptions(cells="somata", steps=10000)
        return fit_segmenter(hippocampus(data, "PV").annotated(), options, progress=progress)


def main(data: Path, name: Literal["cfos", "pv"], /) -> None:
    if name == "cfos":
        model = train_cfos(data)
        source = f"{_FIELDS}, and three fields each of amygdala, cortex and thalamus from other labs (four experts)"
    else:
        model, source = train_pv(data), _FIELDS
    card = model.card.model_copy(update={"data": source, "credit": CREDIT})
    save_model(replace(model, card=card), BUNDLED / f"{name}{SUFFIX}")


if __name__ == "__main__":
    cyclopts.run(main)
