"""Makes a package, and puts it through the checks of an installation."""

import hashlib
import io
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import msgspec

from wakeful_protocol.conversations import CONVERSATIONS, advice_on, find_use
from wakeful_protocol.manifest import MANIFEST, SIZE_LIMIT_BYTES, Manifest, ManifestError, read_manifest
from wakeful_protocol.package.rules import (
    FORMAT,
    INDEX,
    SUFFIX,
    Index,
    PackageError,
    check_count,
    check_kind,
    check_path,
    check_plugin_name,
    check_room,
    quoted,
)
from wakeful_protocol.package.unpacking import unpack
from wakeful_protocol.spawning import SCRIPT_SUFFIXES

_UNIX = 3


class Package(NamedTuple):
    name: str
    manifest: Manifest
    files: list[str]
    data: bytes
    advice: str | None  # on a capability that it seems to need, and does not declare


class _File(NamedTuple):
    content: bytes
    is_program: bool = False


def build(source: Path) -> Package:
    """Pack a plugin's folder, or its one file. The same files give the same bytes. Raises PackageError."""
    try:
        name, files = _gather_folder(source) if source.is_dir() else _gather_script(source)
        check_plugin_name(name)
        files.setdefault(MANIFEST, _File(f'name = "{name}"\n'.encode()))
        data = _zip(name, files)
        with tempfile.TemporaryDirectory() as trial:
            unpack(data, Path(trial, "plugin"))
            manifest = read_manifest(Path(trial, "plugin"))
        use = CONVERSATIONS not in manifest.capabilities and find_use({at: each.content for at, each in files.items()})
        return Package(name, manifest, sorted(files), data, advice_on(use) if use else None)
    except OSError as error:
        raise PackageError(f"{quoted(str(error.filename or source))} cannot be read: {error.strerror}.") from None
    except ManifestError as error:
        raise PackageError(f"{error}.") from None


def _gather_script(script: Path) -> tuple[str, dict[str, _File]]:
    script.stat()  # that it is missing matters more than what it is called
    if script.suffix not in SCRIPT_SUFFIXES:
        raise PackageError(f"{quoted(script.name)} is not a folder, a .py file or a .lua file.")
    if script.stem == "plugin":
        raise PackageError(f"{quoted(script.name)} is only a part of a plugin: give the folder that holds it.")
    return script.stem, {f"plugin{script.suffix}": _read_file(script.resolve(), script.name, SIZE_LIMIT_BYTES)}


def _gather_folder(folder: Path) -> tuple[str, dict[str, _File]]:
    name, room_bytes = read_manifest(folder).name or folder.resolve().name, SIZE_LIMIT_BYTES
    files: dict[str, _File] = {}
    for path in _walk(folder):
        relative = path.relative_to(folder).as_posix()
        check_path(relative)
        files[relative] = _read_file(path, relative, room_bytes)
        room_bytes -= len(files[relative].content)
        check_count(len(files), relative)
    return name, files


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name.endswith((SUFFIX, "~")) or path.name in ("__pycache__", "venv"):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _walk(path)
        else:
            yield path


def _read_file(path: Path, name: str, room_bytes: int) -> _File:
    status = path.lstat()
    check_kind(status.st_mode, name)
    check_room(room_bytes - status.st_size, name)
    return _File(path.read_bytes(), bool(status.st_mode & stat.S_IXUSR))


def _zip(name: str, files: dict[str, _File]) -> bytes:
    ordered = dict(sorted(files.items()))
    index = Index(FORMAT, name, {path: hashlib.sha256(file.content).hexdigest() for path, file in ordered.items()})
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for path, file in {INDEX: _File(msgspec.json.format(msgspec.json.encode(index))), **ordered}.items():
            entry = ZipInfo(path)  # dated 1980, whenever it was written
            entry.create_system = _UNIX
            entry.external_attr = (stat.S_IFREG | (0o755 if file.is_program else 0o644)) << 16
            archive.writestr(entry, file.content, ZIP_DEFLATED)
    return buffer.getvalue()
