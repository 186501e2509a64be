"""Finds a plugin's code, and says how to start it as Wakeful would, but for the sandbox."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

from wakeful_protocol.manifest import NAME_RULE, PLUGIN_NAME, Manifest, read_manifest
from wakeful_protocol.spawning import SCRIPT_SUFFIXES, command_for, environment_for


class Launch(NamedTuple):
    name: str
    capabilities: list[str]
    command: list[str]
    environment: dict[str, str]
    data_dir: Path


def prepare(path: Path, data_dir: Path, workspace: Path, scratch: Path) -> Launch:
    """Raises ValueError if Wakeful would not take `path` for a plugin."""
    name, folder, manifest = _identify(path)
    if not PLUGIN_NAME.fullmatch(name):
        raise ValueError(f"{name!r} will not do: {NAME_RULE}")
    temporary = scratch / "tmp"
    for each in (data_dir, workspace, temporary):
        each.mkdir(parents=True, exist_ok=True)
    environment = environment_for(manifest.capabilities, data_dir, temporary, workspace, scratch / "workspaces")
    return Launch(name, manifest.capabilities, _command(folder, manifest.entry, scratch), environment, data_dir)


def _identify(path: Path) -> tuple[str, Path, Manifest]:
    if not path.exists():
        raise ValueError(f"there is no file or folder {path}")
    if path.is_dir():
        return path.name, path, read_manifest(path)
    if path.stem == "plugin":  # a folder's entry or manifest
        return _identify(path.parent)
    if path.suffix not in SCRIPT_SUFFIXES:
        raise ValueError(f"{path.name} is not a folder, a .py file or a .lua file")
    return path.stem, path.parent, Manifest(entry=path.name)


def _command(folder: Path, entry: str, scratch: Path) -> list[str]:
    program = folder / entry
    if program.suffix not in SCRIPT_SUFFIXES and not os.access(program, os.X_OK):  # Wakeful sets the bit on its copy
        program = shutil.copytree(folder, scratch / "code", symlinks=True) / entry
        program.chmod(0o755)
    return command_for(program)
