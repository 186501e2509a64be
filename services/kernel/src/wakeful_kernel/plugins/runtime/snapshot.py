"""A plugin runs from a copy of its files, named by their hash. So a version can be started again after they change."""

import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec import Struct

from wakeful_kernel.extensions.registry import PluginError
from wakeful_kernel.plugins.runtime.folders import delete_tree, walk
from wakeful_protocol.manifest import FILE_LIMIT, SIZE_LIMIT_BYTES, Manifest, ManifestError, read_manifest


class Snapshot(Struct, frozen=True):
    digest: str  # and its folder's name
    manifest: Manifest
    linked: list[str]  # the unwatched folders, which it reaches in their own place


def take_snapshot(source: Path, cache: Path) -> Snapshot:
    """Raises PluginError."""
    try:
        is_folder = stat.S_ISDIR(source.stat().st_mode)
        files = _listing(source) if is_folder else {source.name: source.resolve()}
        linked = [str(path) for path in files.values() if stat.S_ISDIR(path.lstat().st_mode)]
        if not all(map(str.isprintable, linked)):
            raise PluginError("the name of one of its folders is not UTF-8")
        digest = _digest(files)
        if not (cache / digest).is_dir() or _digest(_listing(cache / digest)) != digest:  # a power cut can empty it
            digest = _copy(files, cache)
        return Snapshot(digest, read_manifest(cache / digest) if is_folder else Manifest(entry=source.name), linked)
    except OSError as error:
        raise PluginError(f"{Path(error.filename or source).name} cannot be read: {error.strerror}") from None
    except RecursionError:
        raise PluginError("its folders are nested too deeply") from None
    except ManifestError as error:
        raise PluginError(str(error)) from None


def keep_only(cache: Path, names: Collection[str]) -> None:
    with suppress(OSError):
        for path in cache.iterdir():
            if path.name not in names:
                delete_tree(path)
        cache.rmdir()  # if that has emptied it


def _listing(folder: Path) -> dict[str, Path]:
    entries = list(islice(walk(folder), FILE_LIMIT + 1))
    if len(entries) > FILE_LIMIT:
        raise PluginError(f"its folder holds over {FILE_LIMIT:,} files")
    return {os.path.relpath(entry.path, folder): Path(entry.path) for entry in entries}


def _link_for(path: Path, mode: int) -> str | None:
    """A link is never read through: it could lead to a secret, which the sandbox would then not know for one."""
    return str(path.readlink()) if stat.S_ISLNK(mode) else str(path) if stat.S_ISDIR(mode) else None


def _digest(files: dict[str, Path]) -> str:
    digest, size = hashlib.sha256(), 0
    for name, path in files.items():
        status = path.lstat()
        if (size := size + status.st_size) > SIZE_LIMIT_BYTES:
            raise PluginError(f"its files take over {SIZE_LIMIT_BYTES:,} bytes")
        if link := _link_for(path, status.st_mode):
            digest.update(os.fsencode(f"{name}\0{link}\0"))
        elif stat.S_ISREG(status.st_mode):
            with path.open("rb") as file:
                digest.update(os.fsencode(f"{name}\0\0") + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:24]


def _copy(files: dict[str, Path], cache: Path) -> str:
    cache.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(dir=cache, prefix="draft-"))
    for name, path in files.items():
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        if link := _link_for(path, mode := path.lstat().st_mode):
            (draft / name).symlink_to(link)
        elif stat.S_ISREG(mode):
            shutil.copyfile(path, draft / name)
            (draft / name).chmod(0o755)  # mounts and archives often lose the bit that a program needs
    digest = _digest(_listing(draft))  # of the copy, since the files may have changed meanwhile
    delete_tree(cache / digest)
    draft.rename(cache / digest)
    return digest
