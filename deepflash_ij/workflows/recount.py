"""The `recount` command."""

import json
from pathlib import Path

from deepflash_ij.core.errors import InputError
from deepflash_ij.core.progress import Progress, silent
from deepflash_ij.workflows.inputs import PathLike
from deepflash_ij.workflows.predict import KEPT_MODEL, predict
from deepflash_ij.workflows.results import Results
from deepflash_ij.workflows.segment import LAST_RUN
from deepflash_ij.workflows.threshold import threshold


def recount(results: PathLike, *, progress: Progress = silent) -> Results:
    """Repeat a folder's last `predict` or `threshold`, so that its tables and report count what was reviewed."""
    folder = Path(results).expanduser()
    try:
        run = json.loads((folder / LAST_RUN).read_bytes())
    except (OSError, ValueError):
        raise InputError(
            f"{folder}: it holds no run of predict or threshold on image files. Name the folder that was their --out."
        ) from None
    if run["command"] == "threshold":
        return threshold(run["images"], out=folder, progress=progress, **run["options"])
    model = next((folder / KEPT_MODEL).glob("[!.]*"), folder / KEPT_MODEL)
    return predict(run["images"], model, out=folder, progress=progress, **run["options"])
