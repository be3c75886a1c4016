"""`demo`."""

from typing import Annotated

import deepflash_ij
from deepflash_ij.cli.progress import shown
from deepflash_ij.cli.shared import FLAT, OutFolder, given
from deepflash_ij.cli.study import conclude_study
from deepflash_ij.core.options.demo import DemoOptions


def demo(*, out: OutFolder, options: Annotated[DemoOptions | None, FLAT] = None) -> int:
    with shown() as progress:
        results = deepflash_ij.demo(out=out, progress=progress, **given(options))
    return conclude_study(results)
