"""The zip around ImageJ's encoded ROIs, as the ROI Manager opens and saves it."""

import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from deepflash_ij.core.errors import InputError, OutputError, first_line, listing
from deepflash_ij.core.files import atomic
from deepflash_ij.core.limits import ROIS_PER_SET, ZIP_BYTES
from deepflash_ij.core.rois import Roi

_SIGNATURE = b"deepflash-ij"  # the zip's comment, which the ROI Manager drops when it saves a set again


def read_entries(path: Path) -> list[tuple[str, bytes]]:
    """The name and bytes of each ROI in a zip, or of a single .roi file."""
    too_large = InputError(f"{path}: it unpacks to more than the limit of {ZIP_BYTES >> 20} MiB. Split the ROI set.")
    try:
        if path.stat().st_size > ZIP_BYTES:
            raise too_large
        if path.suffix.lower() == ".roi":
            return [(path.stem, path.read_bytes())]
        with zipfile.ZipFile(path) as archive:
            files = [
                entry
                for entry in archive.infolist()
                if not (entry.is_dir() or "__MACOSX/" in entry.filename or "/._" in f"/{entry.filename}")
            ]
            entries = [entry for entry in files if entry.filename.lower().endswith(".roi")]
            if files and not entries:
                raise InputError(
                    f"{path}: the zip holds {listing([entry.filename for entry in files], 3)} and no ROIs. "
                    "Unpack it, or save the ROIs with the ROI Manager's More > Save."
                )
            if len(entries) > ROIS_PER_SET:
                raise InputError(f"{path}: {len(entries):,} ROIs is past the limit of {ROIS_PER_SET:,}. Split the set.")
            if sum(entry.file_size for entry in entries) > ZIP_BYTES:
                raise too_large
            return [(PurePosixPath(entry.filename).name[:-4], archive.read(entry)) for entry in entries]
    except (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path}: it cannot be read as a ROI set ({first_line(error)}). Save it again from the ROI Manager."
        ) from error


def is_ours(path: Path) -> bool:
    """Whether `write_zip` wrote this file."""
    try:
        with path.open("rb") as file:
            file.seek(-len(_SIGNATURE), 2)
            return file.read() == _SIGNATURE
    except OSError:
        return False


def write_zip(path: Path, rois: Iterable[Roi]) -> None:
    """Write a ROI set. The same ROIs give the same bytes, and someone else's zip is never replaced."""
    if path.exists() and not is_ours(path):
        raise OutputError(
            f"{path}: this ROI set was made or edited by someone else, so it is not replaced. Choose another "
            "--out, or move it to the results' 'reviewed' folder to have it counted."
        )
    with atomic(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.comment = _SIGNATURE
        for roi in rois:
            archive.writestr(zipfile.ZipInfo(f"{roi.name}.roi"), roi.encoded)
