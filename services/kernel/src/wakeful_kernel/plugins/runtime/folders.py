"""Where plugins and their things are kept."""

import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

from wakeful_common.messages import PluginOrigin


class Folders:
    def __init__(self, home: Path) -> None:
        bundled = find_spec("wakeful_plugins")
        assert bundled
        assert bundled.submodule_search_locations
        self.home = home
        self.installed = home / "installed"  # not in plugins/, which compose mounts read-only
        self.bundled = Path(bundled.submodule_search_locations[0])
        self.watched: dict[PluginOrigin, Path] = {"installed": self.installed, "dropped": home / "plugins"}
        self.temporary = home / "cache" / "tmp"

    def data(self, name: str) -> Path:
        return self.home / "data" / "plugins" / name

    def cache(self, name: str) -> Path:
        """Holds the copies of its code that run, and its environments."""
        return self.home / "cache" / "plugins" / name


def delete_tree(folder: Path) -> None:
    """As far as it can be. A plugin may have left anything there."""
    try:
        shutil.rmtree(folder, ignore_errors=True)
    except RecursionError:
        subprocess.run(["rm", "-rf", "--", folder], capture_output=True)
