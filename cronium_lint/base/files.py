"""Atomic file writes."""

import os
import shutil
from pathlib import Path

from cronium_lint.base.errors import CroniumError


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file in such a way that a crash or a full disk leaves the old one whole."""
    target = path.resolve()  # replace what a link points to, not the link
    temporary = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        if temporary.exists():
            temporary.unlink()
        raise unwritable(path, error) from error


def unwritable(path: Path, error: OSError) -> CroniumError:
    """Return the error for a file that can't be written."""
    return CroniumError(
        f"can't write {path}: {error.strerror}",
        "check that its folder exists, is writable and has free space; nothing was changed",
    )
