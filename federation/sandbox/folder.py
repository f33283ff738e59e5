"""A sandbox's folder. A marker lists the entries that are the sandbox's; anything else there is the user's."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from federation.api.errors import FederationError
from federation.sandbox.processes import end_all, recorded
from federation.sandbox.tools import cache_folder

_MARKER = ".federation-sandbox"
_FOLDERS = ("pki", "etcd", "pods", "logs", "pids")


def default_folder() -> Path:
    return cache_folder() / "sandbox"


def remember(folder: Path) -> None:
    (cache_folder() / "latest").write_text(str(folder))


def latest_folder() -> Path:
    """The sandbox that was last left running, if it is still there, and otherwise the default one."""
    with suppress(FileNotFoundError):
        if holds_sandbox(folder := Path((cache_folder() / "latest").read_text())):
            return folder
    return default_folder()


def holds_sandbox(folder: Path) -> bool:
    return (folder / _MARKER).is_file()


def claim(folder: Path, planes: Iterable[str]) -> Path:
    """Make room for a new sandbox, in place of what an ended one left."""
    entries = [*_FOLDERS, *(f"{plane}.kubeconfig" for plane in planes)]
    try:
        if holds_sandbox(folder):
            if recorded(folder):
                raise FederationError(f"a sandbox runs in {folder}; end it: federation sandbox down --dir {folder}")
            remove(folder)
        for entry in entries:
            if (folder / entry).exists() or (folder / entry).is_symlink():
                raise FederationError(f"{folder / entry} is in the way of a sandbox; name another folder with --dir")
        folder.mkdir(0o700, parents=True, exist_ok=True)
        (folder / _MARKER).write_text("\n".join(entries))
        for name in _FOLDERS:
            (folder / name).mkdir(0o700)
    except OSError as error:
        raise FederationError(f"cannot make a sandbox in {folder}: {error.strerror}") from None
    return folder


def remove(folder: Path) -> int:
    """End a sandbox's processes and delete its files. Returns how many processes there were."""
    if not holds_sandbox(folder):
        return 0
    ended = end_all(folder)
    own = (folder / _MARKER).read_text().split()
    for entry in folder.iterdir():
        if entry.name in own:
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    (folder / _MARKER).unlink()
    return ended
