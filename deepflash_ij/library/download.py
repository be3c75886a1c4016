"""Fetch a model's file from a web server."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from deepflash_ij.core.errors import ModelError
from deepflash_ij.core.limits import MODEL_BYTES
from deepflash_ij.core.progress import Progress


def public_part(url: str) -> str:
    """A URL without the password or token that it may hold, for messages."""
    try:
        parts = urlsplit(url)
    except ValueError:
        raise ModelError("The model's URL is malformed. Copy it again.") from None
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


@dataclass
class _Meter:
    """What pooch takes for a progress bar. It ends a download that no model could fill."""

    shown_url: str
    file: Path
    progress: Progress
    total: int = 0

    def update(self, _bytes: int) -> None:
        done = self.file.stat().st_size
        if max(done, self.total) > MODEL_BYTES:
            raise ModelError(f"{self.shown_url}: it is past the limit of {MODEL_BYTES >> 30} GiB. Check the URL.")
        if self.total:
            self.progress("Downloading", min(done, self.total), self.total)

    def reset(self) -> None:
        """Pooch calls this, and `close`, at the end."""

    close = reset


def download(url: str, file: Path, progress: Progress) -> None:
    import pooch

    shown = public_part(url)
    if not shown.startswith(("http://", "https://")):
        raise ModelError(f"{shown}: only http and https are supported. Download the file, then add it by its path.")
    try:
        pooch.HTTPDownloader(progressbar=_Meter(shown, file, progress), chunk_size=2**16)(url, str(file), None)
    except (OSError, ValueError) as error:  # their texts repeat the whole URL
        response = getattr(error, "response", None)
        cause = type(error).__name__ if response is None else f"HTTP {response.status_code}"
        raise ModelError(f"{shown}: the download failed ({cause}). Check the URL and your connection.") from None
