"""Finds the files to import."""

import os
from collections.abc import Iterable
from pathlib import Path

from wakeful_cli.memory.export_format import MANIFEST, MEDIA_FOLDER, check_manifest
from wakeful_cli.memory.reading import SUFFIXES, read_bytes, text_of
from wakeful_common.errors import WakefulError

_HIDDEN = (".", "~$")  # the second is Word's lock file


class FileFinder:
    """Collects the importable files under some paths, and notes what it skipped or could not read."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.refused: list[tuple[Path, str]] = []
        self.skipped = 0
        self.files: dict[str, Path] = {}  # by real path, so that none comes twice
        for path in paths:
            if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where it may not look)
                self._enter(path)
            else:
                self._add(path)

    def _add(self, path: Path) -> None:
        self.files.setdefault(os.path.realpath(path), path)

    def _enter(self, folder: Path) -> None:
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing if not entry.name.startswith(_HIDDEN)}
            if entries.pop(MANIFEST, None):
                manifest, _ = text_of(read_bytes(folder / MANIFEST), is_json=True)
                check_manifest(manifest)
                entries.pop(MEDIA_FOLDER, None)  # they come with the memories that hold them
        except OSError as error:
            self.refused.append((folder, f"It cannot be read: {error.strerror}."))
            return
        except WakefulError as error:
            self.refused.append((folder / MANIFEST, str(error)))
            return
        for name, entry in sorted(entries.items()):
            if entry.is_dir(follow_symlinks=False):
                self._enter(folder / name)
            elif Path(name).suffix.lower() in SUFFIXES:
                self._add(folder / name)
            else:
                self.skipped += 1
