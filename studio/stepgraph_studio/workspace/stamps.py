"""Noticing that the files a worker has read are no longer as they were."""

import contextlib
import os


def stamp(path: str) -> str:
    """Text that changes when a file is saved, or when a folder gains or loses a Python file."""
    with contextlib.suppress(OSError):
        if os.path.isdir(path):
            names = (name for name in os.listdir(path) if name.endswith(".py") and name[0] != ".")
            return ascii(sorted(names))
        found = os.stat(path)
        return f"{found.st_mtime_ns} {found.st_size} {found.st_ino}"
    return "missing"


def any_changed(stamps: dict[str, str]) -> bool:
    return any(stamp(path) != known for path, known in stamps.items())
