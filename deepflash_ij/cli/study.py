"""`study init`, `study run` and `stats`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

import deepflash_ij
from deepflash_ij.cli.progress import shown
from deepflash_ij.cli.shared import FLAT, OutFolder, given
from deepflash_ij.core.options.study import InitOptions, RunOptions, StatsOptions

if TYPE_CHECKING:
    from deepflash_ij.workflows.study.run import StudyResults

study = App(name="study", help="Take a whole study from images to statistics, figures and methods text.")


@study.command(help="Draft a sample sheet and a study.toml for a folder of images.")
def init(
    folder: Annotated[Path, Parameter(help="The folder that holds the study's images, in any subfolders.")],
    /,
    *,
    options: Annotated[InitOptions | None, FLAT] = None,
) -> None:
    draft = deepflash_ij.study_init(folder, **given(options))
    print(f"Found {draft.images} images. Complete {draft.sheet}, check {draft.study}, and then use 'study run'.")


def conclude_study(results: "StudyResults") -> int:
    for message in results.failures:
        print(f"Error: {message}", file=sys.stderr)
    for flag in results.flags:
        print(f"Warning: {flag}", file=sys.stderr)
    print(*results.findings, f"See {results.folder / 'report.html'}", sep="\n")
    return int(bool(results.failures))


@study.command(help="Check the design, then segment, count, test and report.")
def run(
    study: Annotated[Path, Parameter(help="The study.toml, or its folder.")],
    /,
    *,
    out: Annotated[Path | None, Parameter(help="Folder for the results, in place of the study's own.")] = None,
    options: Annotated[RunOptions | None, FLAT] = None,
) -> int:
    with shown() as progress:
        results = deepflash_ij.study_run(study, out=out, progress=progress, **given(options))
    return conclude_study(results)


def stats(
    table: Annotated[Path, Parameter(help="A CSV or xlsx file with one row per image, or per animal.")],
    /,
    *,
    value: Annotated[str, Parameter(help="The column of values to compare.")],
    group: Annotated[str, Parameter(help="The column of experimental groups.")],
    animal: Annotated[str, Parameter(help="The column that names each row's animal.")],
    out: OutFolder,
    options: Annotated[StatsOptions | None, FLAT] = None,
) -> None:
    results = deepflash_ij.stats(table, value=value, group=group, animal=animal, out=out, **given(options))
    for flag in results.flags:
        print(f"Warning: {flag}", file=sys.stderr)
    print(*results.findings, f"See {out / 'report.html'}", sep="\n")
