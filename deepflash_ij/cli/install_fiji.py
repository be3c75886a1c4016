"""`install-fiji`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import deepflash_ij
from deepflash_ij.cli.shared import FLAT, given
from deepflash_ij.core.options.install_fiji import InstallOptions


def install_fiji(
    folder: Annotated[Path | None, Parameter(help="Fiji's folder. Without it, the usual places are searched.")] = None,
    /,
    *,
    options: Annotated[InstallOptions | None, FLAT] = None,
) -> None:
    fiji = deepflash_ij.install_fiji(folder, **given(options))
    if options and options.undo:
        print(f"Removed the menu and the macros from {fiji}. Restart Fiji.")
    else:
        print(f"Installed into {fiji}. Restart Fiji, then try Plugins > DeepFLaSH > Check DeepFLaSH Installation.")
