"""Models, personas and state on disk: an .npz of arrays with a JSON header. Never pickle."""

import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib.format import read_array
from numpy.typing import NDArray

from reedbed._core.errors import InputError
from reedbed._io.inputs import PathLike, expansion_error, too_expanded
from reedbed._io.outputs import Destination

HEADER = "reedbed.json"

Contents = tuple[dict[str, Any], dict[str, NDArray[Any]]]


@dataclass(frozen=True)
class StoredFormat:
    """One kind of stored file, such as "persona", at the version that this release writes."""

    kind: str
    version: int
    compressed: bool = False

    def save(
        self,
        destination: Destination,
        metadata: Mapping[str, Any],
        arrays: Mapping[str, NDArray[Any]],
    ) -> None:
        with destination.staged() as draft, draft.open("wb") as stream:
            self.write(stream, metadata, arrays)

    def write(
        self, stream: BinaryIO, metadata: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
    ) -> None:
        header = json.dumps({"kind": self.kind, "version": self.version, "metadata": metadata})
        members = {HEADER: np.frombuffer(header.encode(), np.uint8), **arrays}
        save = np.savez_compressed if self.compressed else np.savez
        save(stream, allow_pickle=False, **members)

    def load(self, path: PathLike) -> Contents:
        """Return the metadata and the arrays."""
        try:
            arrays = _read_arrays(Path(path))
            header = json.loads(arrays.pop(HEADER).tobytes())
            kind, version, metadata = header["kind"], int(header["version"]), header["metadata"]
        except InputError, MemoryError:
            raise
        except Exception as error:  # Damage makes zipfile and numpy raise errors of any kind.
            if isinstance(error, OSError) and error.filename:
                raise InputError(str(error.strerror).lower(), "Check the path", path) from None
            cause = f"it is not a reedbed {self.kind}, or it is damaged"
            raise InputError(cause, f"Give a {self.kind} that reedbed wrote", path) from None
        if kind != self.kind:
            raise InputError(f"it holds a {kind}", f"Give a {self.kind}", path)
        if version > self.version:
            cause = f"a newer reedbed wrote it (format {version}; this one reads {self.version})"
            raise InputError(cause, "Upgrade reedbed", path)
        return metadata, arrays


def _read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    with zipfile.ZipFile(path) as archive:
        if too_expanded(path.stat().st_size, sum(entry.file_size for entry in archive.infolist())):
            raise expansion_error(path)
        if any(entry.comment for entry in archive.infolist()):
            raise zipfile.BadZipFile("a false comment hides the members after it")
        return {  # Each is read whole first, so that its name and checksum are tested.
            entry.filename.removesuffix(".npy"): read_array(io.BytesIO(archive.read(entry)))
            for entry in archive.infolist()
        }
