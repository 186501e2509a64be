"""Where plugins and their things are kept."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from wakeful_common.messages import PluginOrigin
from wakeful_protocol.manifest import UNWATCHED


class Folders:
    """The paths of plugins' code, data, caches and temporary files."""

    def __init__(self, home: Path) -> None:
        bundled = find_spec("wakeful_plugins")
        assert bundled
        assert bundled.submodule_search_locations
        self.home = home
        self.installed = home / "installed"  # not in plugins/, which compose mounts read-only
        self.bundled = Path(bundled.submodule_search_locations[0])
        self.watched: dict[PluginOrigin, Path] = {"installed": self.installed, "dropped": home / "plugins"}
        self.temporary = home / "cache" / "tmp"
        self.caches = home / "cache" / "plugins"

    def data(self, name: str) -> Path:
        return self.home / "data" / "plugins" / name

    def cache(self, name: str) -> Path:
        """Holds the copies of its code that run, and its environments."""
        return self.caches / name


def walk(folder: str | Path) -> Iterator[os.DirEntry[str]]:
    """A plugin's files and links, in a fixed order, and its unwatched folders. No link is followed."""
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        if entry.name.startswith(".") or entry.name.endswith(("~", ".hmap")) or entry.name == "__pycache__":
            continue
        if entry.is_dir(follow_symlinks=False) and entry.name not in UNWATCHED:
            yield from walk(entry.path)
        else:
            yield entry


def delete_tree(folder: Path) -> None:
    """As far as it can be. A plugin may have left anything there."""
    try:
        shutil.rmtree(folder, ignore_errors=True)
    except RecursionError:
        subprocess.run(["rm", "-rf", "--", folder], capture_output=True)
