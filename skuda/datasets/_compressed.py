"""Open a file that may be compressed."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from skuda.datasets._contents import abridged

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def format_of(path: Path) -> str:
    """The ending beneath any compression; "csv" for a zip that shows none."""
    suffix = path.suffix.lower()
    if suffix == ".zip" or suffix in _OPENERS:
        suffix = Path(path.stem).suffix.lower() or ".csv"
    return suffix[1:]


def open_bytes(path: Path, member: str | None = None) -> IO[bytes]:
    if path.suffix.lower() != ".zip":
        return _OPENERS.get(path.suffix.lower(), open)(path, "rb")
    with zipfile.ZipFile(path) as archive:
        # macOS adds hidden files to the archives that it makes.
        names = [n for n in archive.namelist() if not (n.endswith("/") or Path(n).name[0] == ".")]
        if member is None and len(names) == 1:
            member = names[0]
        if member not in names:
            raise ValueError(f"it holds {abridged(names)}. Choose one with features=.")
        return archive.open(member)
