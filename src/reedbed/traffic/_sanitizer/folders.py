"""The names of several output captures."""

from collections.abc import Sequence
from pathlib import Path

from reedbed._capture.detection import has_capture_extension
from reedbed._core.errors import InputError
from reedbed._io.inputs import below_shared_folder
from reedbed._io.outputs import claim


def claim_folder(
    sources: Sequence[Path],
    folder: Path,
    kept: Sequence[Path | None],
    force: bool,
    keep_names: bool,
) -> list[Path]:
    """Name an output for each source: by its number, or by its name and place among the others."""
    if not folder.is_dir():
        if folder.exists() or has_capture_extension(folder):
            cause = "several captures need a folder for their output"
            raise InputError(cause, "Name a folder, which need not exist yet", folder)
        claim(folder)
    targets = [_with_capture_name(folder / path) for path in below_shared_folder(sources)]
    if not keep_names:
        targets = [folder / f"{at:04}{_format_of(own)}" for at, own in enumerate(targets, 1)]
    if len(set(targets)) < len(targets):
        raise InputError("two outputs would share a name", "Rename one of the captures", folder)
    for target in targets:
        if target.parent.is_dir():
            claim(target, kept, force)
    return targets


def _format_of(path: Path) -> str:
    return "".join(path.suffixes[-2 if path.suffix.lower() == ".gz" else -1 :]).lower()


def _with_capture_name(path: Path) -> Path:
    return path if has_capture_extension(path) else path.with_name(f"{path.name}.pcapng")
