"""The `compare` command."""

from typing import Any

import numpy as np

from deepflash_ij.agreement.panel import Panel
from deepflash_ij.agreement.tables import score_panels
from deepflash_ij.core.errors import InputError
from deepflash_ij.core.options.evidence import CompareOptions
from deepflash_ij.core.progress import Progress, silent
from deepflash_ij.report.error_maps import clearest_plane
from deepflash_ij.workflows.annotated import Failures
from deepflash_ij.workflows.evidence import Evidence, claimed, make_panels, write_evidence
from deepflash_ij.workflows.inputs import Images, PathLike, read
from deepflash_ij.workflows.roles import Roster


def compare(
    images: Images,
    rois: Any,
    *,
    models: Any = None,
    out: PathLike | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Evidence:
    """Measure the agreement between coders, and form the experts' consensus.

    `rois` are the experts, with outlines or markers. `models` are judged and do not vote: folders of
    results, or any other ROIs. Writes agreement.csv, further tables, consensus/, figures/ and
    report.html under `out`. `options` are the fields of `CompareOptions`.

    An image that fails gets a failed row, and the others go on. Without an `out`, its error is raised.
    """
    settings = CompareOptions.parse(options)
    roster = Roster(images, rois, models, settings)
    if len(roster.members) < 2:
        raise InputError("There is only one coder, and nothing to compare with. Repeat --rois, or add --models.")
    with claimed(out, inputs=roster.folders, validating=False) as folder:
        failures: Failures = {}
        marked = roster.read(channels=(), failures=failures if folder else None, progress=progress)
        sources = {each.annotated.image.name: each.annotated.source for each in marked}

        def plane_of(panel: Panel) -> np.ndarray:
            """Pixels serve only the pictures, so they are read again for these, one image at a time."""
            image = next(image for image in read(sources[panel.image], settings) if image.name == panel.image)
            planes = image.planes[image.channel_indices(settings.channel)] if settings.channel else image.planes
            return clearest_plane(planes, panel)

        panels = make_panels(marked, settings)
        seen = roster.seen_among(list(sources))
        evidence = Evidence(*score_panels(panels, progress), panels, roster.roles, seen, failed=failures)
        if folder:
            write_evidence(folder, evidence, marked, settings, plane_of=plane_of, facts={}, progress=progress)
    return evidence
