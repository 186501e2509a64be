"""Finds Node and the bridge's packages, or says what is lacking."""

import json
import re
import shlex
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from wakeful_sdk import NotConfiguredError, write_whole

from .settings import Settings

BRIDGE = Path(__file__).parent / "bridge"
_OLDEST_NODE = 22
_CACHE_TAG = b"Signature: 8a477f597d28d172789f06886806bc55\n# npm can install these again, so backups leave them out.\n"


class Runtime(NamedTuple):
    node: str
    modules: Path


def find_runtime(settings: Settings, data_dir: Path) -> Runtime:
    _tag_as_cache(data_dir / "node_modules")
    node = shutil.which(settings.node) or settings.node
    modules = Path(settings.packages or data_dir) / "node_modules"
    if lacking := [each for each in (_lack_of_node(node), _lack_of_packages(modules)) if each]:
        raise NotConfiguredError("; and ".join(lacking))
    return Runtime(node, modules)


def _tag_as_cache(modules: Path) -> None:
    """On each load, since npm deletes what it did not install. The folder above holds sign-ins, which must be saved."""
    with suppress(OSError):  # there are no packages yet, or another user installed them
        if not (modules.is_symlink() or (modules / "CACHEDIR.TAG").exists()):
            write_whole(modules / "CACHEDIR.TAG", _CACHE_TAG)


def _lack_of_node(node: str) -> str | None:
    wanted = f"Node {_OLDEST_NODE} or newer, on the path or in the setting node"
    try:
        said = subprocess.run([node, "--version"], capture_output=True, timeout=20, check=False).stdout
    except FileNotFoundError:
        return wanted
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return f"{wanted} (the sandbox cannot run {node}: install it under /usr or /opt)"
    if not (version := re.match(rb"v(\d+)\.", said)):
        return f"{wanted} ({node} gave no version)"
    return f"{wanted} ({node} is version {int(version[1])})" if int(version[1]) < _OLDEST_NODE else None


def _lack_of_packages(modules: Path) -> str | None:
    pinned = json.loads((BRIDGE / "package.json").read_bytes())["dependencies"]
    try:
        for name in pinned:
            (modules / name / "package.json").read_bytes()
    except PermissionError:
        return f"its npm packages where the sandbox can read them, such as under /opt, and not in {modules}"
    except (OSError, ValueError):
        versions = [f"{name}@{version}" for name, version in pinned.items()]
        command = shlex.join(["npm", "install", "--prefix", str(modules.parent), "--ignore-scripts", "-E", *versions])
        return f"its npm packages: run `{command}`, then `wakeful plugin restart mc`"
    return None
