"""A package may come from anyone. So all of it is read and checked before a byte is written."""

import hashlib
import io
import re
import shutil
import stat
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import msgspec

from wakeful_protocol.manifest import MANIFEST, SIZE_LIMIT_BYTES, ManifestError, read_manifest
from wakeful_protocol.package.rules import (
    FORMAT,
    INDEX,
    Index,
    PackageError,
    Versioned,
    check_count,
    check_kind,
    check_packed_size,
    check_path,
    check_plugin_name,
    check_room,
    quoted,
)

_INDEX_LIMIT_BYTES = 16 * 1024 * 1024
_CHUNK_BYTES = 1024 * 1024
_ENCRYPTED_FLAGS = 0x41
_DAMAGE = (BadZipFile, EOFError, NotImplementedError, OverflowError, ValueError, zlib.error)


def unpack(data: bytes, target: Path) -> str:
    """Create the folder `target`, and return the plugin's name. Raises PackageError, with nothing left behind."""
    check_packed_size(len(data))
    try:
        archive = ZipFile(io.BytesIO(data))
    except _DAMAGE:
        raise PackageError("This is not a .hmap package: it is no zip file, or a damaged one.") from None
    with archive:
        index = _read_index(archive)
        entries = _checked_entries(archive)
        _check_listing(entries, index)
        _check_contents(archive, entries, index)
        check_plugin_name(index.name)
        _extract(archive, entries, index, target)
    return index.name


def _read_index(archive: ZipFile) -> Index:
    """The format comes first, since a newer one may have other rules."""
    if INDEX not in archive.namelist():
        raise PackageError(f"This zip file has no {INDEX}: make a package with `wakeful plugin build`.")
    text = bytearray()
    for chunk in _chunks(archive, archive.getinfo(INDEX)):
        text += chunk
        if len(text) > _INDEX_LIMIT_BYTES:
            raise PackageError(f"{INDEX} is over the limit of {_INDEX_LIMIT_BYTES // 2**20} MiB.")
    try:
        if (found := msgspec.json.decode(text, type=Versioned).format) > FORMAT:
            raise PackageError(f"The package has format {found}, and this Wakeful reads {FORMAT}: upgrade Wakeful.")
        if found < 1:
            raise ValueError(f"there is no format {found}")
        return msgspec.json.decode(text, type=Index)
    except (msgspec.DecodeError, RecursionError, ValueError) as error:
        raise PackageError(f"{INDEX} is not a valid index: {error}.") from None


def _checked_entries(archive: ZipFile) -> dict[str, ZipInfo]:
    """The plugin's files, by path. Entries for folders, which other zip tools add, are checked and then ignored."""
    files: list[ZipInfo] = []
    for entry in archive.infolist():
        path = entry.orig_filename  # `filename` is cut short at a NUL
        check_path(path.removesuffix("/"))
        if path != entry.filename:
            raise PackageError(f"{quoted(path)} has a second name, {quoted(entry.filename)}.")
        if not (entry.is_dir() and stat.S_IFMT(_mode_of(entry)) in (0, stat.S_IFDIR)):
            check_kind(_mode_of(entry), path)
            files.append(entry)
            check_count(len(files) - 1, path)  # the index is no file of the plugin's
    _check_distinct(entry.filename for entry in files)
    return {entry.filename: entry for entry in files if entry.filename != INDEX}


def _check_distinct(paths: Iterable[str]) -> None:
    """Also on a disk that ignores case and the way accents are encoded, as macOS's do."""
    files: dict[str, str] = {}
    folders: dict[str, str] = {}
    for path in paths:
        key = unicodedata.normalize("NFD", path).casefold()
        parents = [key[: slash.start()] for slash in re.finditer("/", key)]
        if other := files.get(key) or folders.get(key) or next(filter(None, map(files.get, parents)), None):
            clash = "is in the package twice" if other == path else f"would take the place of {quoted(other)}"
            raise PackageError(f"{quoted(path)} {clash}.")
        files[key] = path
        folders |= dict.fromkeys(parents, path)
        check_count(len(folders), path, "folders")


def _check_listing(entries: dict[str, ZipInfo], index: Index) -> None:
    if unlisted := entries.keys() - index.files.keys():
        raise PackageError(f"{quoted(min(unlisted))} is in the package, but not in its index.")
    if missing := {MANIFEST, *index.files} - entries.keys():
        raise PackageError(f"{quoted(min(missing))} is missing from the package.")


def _check_contents(archive: ZipFile, entries: dict[str, ZipInfo], index: Index) -> None:
    """Counts the bytes that really come out, whatever size an entry claims."""
    room_bytes = SIZE_LIMIT_BYTES
    for path, entry in entries.items():
        digest = hashlib.sha256()
        for chunk in _chunks(archive, entry):
            room_bytes -= len(chunk)
            check_room(room_bytes, path)
            digest.update(chunk)
        if digest.hexdigest() != index.files[path]:
            raise PackageError(f"{quoted(path)} does not match its SHA-256: it was changed after the build.")


def _extract(archive: ZipFile, entries: dict[str, ZipInfo], index: Index, target: Path) -> None:
    try:
        target.mkdir(parents=True)
        try:
            for path, entry in entries.items():
                _write_file(target / path, _chunks(archive, entry), bool(_mode_of(entry) & stat.S_IXUSR))
            if (named := read_manifest(target).name) not in (None, index.name):
                raise PackageError(f"{MANIFEST} has the name {named!r}, but the index has {index.name!r}.")
        except BaseException:
            shutil.rmtree(target, ignore_errors=True)
            raise
    except OSError as error:
        raise PackageError(f"{quoted(Path(error.filename or target).name)} cannot be made: {error.strerror}.") from None
    except ManifestError as error:
        raise PackageError(f"{error}.") from None


def _write_file(path: Path, chunks: Iterable[bytes], is_program: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.writelines(chunks)
    path.chmod(0o755 if is_program else 0o644)


def _chunks(archive: ZipFile, entry: ZipInfo) -> Iterator[bytes]:
    if entry.flag_bits & _ENCRYPTED_FLAGS:
        raise PackageError(f"{quoted(entry.filename)} is encrypted.")
    if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # zipfile expands the others with no bound on memory
        raise PackageError(f"{quoted(entry.filename)} is compressed by a method other than deflate.")
    try:
        with archive.open(entry) as file:
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk
    except _DAMAGE:
        raise PackageError(f"{quoted(entry.filename)} is damaged.") from None


def _mode_of(entry: ZipInfo) -> int:
    return entry.external_attr >> 16
