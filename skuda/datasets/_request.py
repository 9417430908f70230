"""Open a file that may be compressed, unless it would expand out of all proportion."""

import bz2
import gzip
import lzma
import zipfile
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

from skuda.datasets._contents import abridged

COMPRESSIONS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zip": None}


class Request(SimpleNamespace):
    """One file to read, with the arguments of `load_features` as attributes."""

    def check_size(self, n_bytes: int) -> None:
        if n_bytes > self.max_bytes:
            raise ValueError(f"it expands to over {self.max_bytes:,} bytes. Raise max_bytes=.")

    def open(self, member: str | None = None) -> IO[bytes]:
        if compression := COMPRESSIONS.get(self.path.suffix.lower()):
            # These do not record their size, and counting is far quicker than parsing.
            with compression.open(self.path) as stream:
                while stream.read(2**20):
                    self.check_size(stream.tell())
            return compression.open(self.path)
        if self.path.suffix.lower() != ".zip":
            return self.path.open("rb")
        with zipfile.ZipFile(self.path) as archive:
            # macOS adds hidden files to the archives that it makes.
            names = [n for n in archive.namelist() if n[-1] != "/" and Path(n).name[0] != "."]
            if (member := member or (names[0] if len(names) == 1 else "")) not in names:
                raise ValueError(f"it holds {abridged(names)}. Choose one with features=.")
            self.check_size(archive.getinfo(member).file_size)
            return archive.open(member)
