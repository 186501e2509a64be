"""The snapshot of the last healthy start, and what differs from it."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import msgspec
from msgspec import Struct

from wakeful_cli.doctor.checks.environment import public_settings
from wakeful_common.errors import WakefulError
from wakeful_common.home import read_file, write_file
from wakeful_common.messages import ModelState, PluginState, Role
from wakeful_common.settings import Settings

_FILE = "last-good.json"
_WORKING = ("starting", "running", "idle")  # a sound plugin moves among these by itself


class Plugin(Struct):
    version: str
    state: str | None  # None if only its files were read


class Snapshot(Struct):
    """Models and plugins are None if they could not be found out."""

    at: str
    version: str
    settings: dict[str, str]
    models: dict[str, list[str]] | None
    plugins: dict[str, Plugin] | None


def plugins_of(states: Iterable[PluginState]) -> dict[str, Plugin]:
    return {each.name: Plugin(each.version, "working" if each.state in _WORKING else each.state) for each in states}


def snapshot_of(
    settings: Settings, roles: Mapping[Role, list[ModelState]] | None, plugins: dict[str, Plugin] | None
) -> Snapshot:
    models: dict[str, list[str]] | None = None
    if roles is not None:
        models = {role: [each.name for each in chain] for role, chain in roles.items()}
    at = datetime.now(UTC).isoformat(timespec="seconds")
    return Snapshot(at, version("wakeful"), public_settings(settings), models, plugins)


def save_snapshot(home: Path, snapshot: Snapshot) -> None:
    write_file(home / _FILE, msgspec.json.format(msgspec.json.encode(snapshot)).decode())


def load_snapshot(home: Path) -> Snapshot | None:
    """A damaged one counts as none: the next healthy start replaces it."""
    try:
        return msgspec.json.decode(read_file(home / _FILE) or "", type=Snapshot)
    except (WakefulError, msgspec.DecodeError):
        return None


def changes_between(then: Snapshot, now: Snapshot) -> Iterator[str]:
    if then.version != now.version:
        yield f"Wakeful was {then.version}, and is {now.version}."
    for name in sorted({*then.settings, *now.settings}):
        if (before := then.settings.get(name, "unset")) != (after := now.settings.get(name, "unset")):
            yield f"{name} was {before}, and here is {after}."
    if then.models is not None and now.models is not None:
        yield from _model_changes(then.models, now.models)
    if then.plugins is not None and now.plugins is not None:
        for name in sorted({*then.plugins, *now.plugins}):
            yield from _plugin_changes(f"The plugin {name}", then.plugins.get(name), now.plugins.get(name))


def _model_changes(then: dict[str, list[str]], now: dict[str, list[str]]) -> Iterator[str]:
    main = then.get("main", []), now["main"]
    for role, after in now.items():
        before = then.get(role, [])
        if before != after and (role == "main" or (before, after) != main):  # the others follow the main one
            yield f"The {role} model was {', '.join(before) or 'none'}, and is {', '.join(after) or 'none'}."


def _plugin_changes(subject: str, then: Plugin | None, now: Plugin | None) -> Iterator[str]:
    if then is None or now is None:
        yield f"{subject} is {'gone' if then else 'new'}."
        return
    if then.version != now.version and (now.version or now.state != "failed"):  # a broken manifest has none
        yield f"{subject} was version {then.version or 'none'}, and is {now.version or 'none'}."
    if now.state not in (None, then.state):
        yield f"{subject} was {then.state}, and is {now.state}."
