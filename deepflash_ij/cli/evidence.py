"""`compare` and `validate`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import deepflash_ij
from deepflash_ij.cli.progress import shown
from deepflash_ij.cli.shared import FLAT, ImagePaths, OutFolder, given
from deepflash_ij.core.options.evidence import CompareOptions, ValidateOptions

if TYPE_CHECKING:
    from deepflash_ij.workflows.evidence import Evidence

ExpertFolders = Annotated[
    list[Path],
    Parameter(help="A folder of one expert's ROI zips, masks or Cell Counter files, named like the images. Repeat."),
]


def _conclude(evidence: "Evidence", out: Path) -> int:
    for message in evidence.failures:
        print(f"Error: {message}", file=sys.stderr)
    print(*evidence.findings, f"See {out / 'report.html'}", sep="\n")
    return int(bool(evidence.failures))


def compare(
    images: ImagePaths,
    /,
    *,
    rois: ExpertFolders,
    out: OutFolder,
    models: Annotated[
        list[Path] | None,
        Parameter(help="Results of predict or threshold, or other ROIs, that are judged and do not vote. Repeat."),
    ] = None,
    options: Annotated[CompareOptions | None, FLAT] = None,
) -> int:
    with shown() as progress:
        evidence = deepflash_ij.compare(images, rois, models=models, out=out, progress=progress, **given(options))
    return _conclude(evidence, out)


def validate(
    images: ImagePaths,
    /,
    *,
    rois: ExpertFolders,
    out: OutFolder,
    model: Annotated[
        str | None, Parameter(help="Check this model, given by name or path, in place of cross-validating.")
    ] = None,
    options: Annotated[ValidateOptions | None, FLAT] = None,
) -> int:
    with shown() as progress:
        evidence = deepflash_ij.validate(images, rois, model=model, out=out, progress=progress, **given(options))
    return _conclude(evidence, out)
