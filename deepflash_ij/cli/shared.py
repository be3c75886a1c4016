"""Arguments that several commands take, and the end of a run over images."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from deepflash_ij.core.options.base import Options

if TYPE_CHECKING:
    from deepflash_ij.workflows.results import Results

FLAT = Parameter(name="*")
"""Makes each field of an options class a flag of its own."""

ImagePaths = Annotated[list[Path], Parameter(help="Image files and folders.")]
OutFolder = Annotated[Path, Parameter(help="Folder for the results.")]
CoderFolders = Annotated[
    list[Path], Parameter(help="A folder of one coder's ROI zips or masks, named like the images. Repeat per coder.")
]


def given(options: Options | None) -> dict[str, Any]:
    """The options that the user set, as keywords for a workflow."""
    return options.model_dump(exclude_unset=True) if options else {}


def conclude(results: "Results") -> int:
    """Say what came of a run, and return 0 only if every image succeeded."""
    for row in results.rows:
        if row["status"] != "ok":
            print(f"Error: {row['message']}", file=sys.stderr)
        elif row["message"]:
            print(f"Warning: {row['image']}: {row['message']}", file=sys.stderr)
    failed = len(results.failures)
    report = results.folder / "report.html"
    print(
        f"{results.count:,} cells in {len(results.rows) - failed} of {len(results.rows)} images. "
        f"See {report if report.exists() else results.folder}"
    )
    return int(failed > 0)
