"""Checks plugins: by their state while the kernel runs, and otherwise by their files, without running them."""

import ast
import warnings
from pathlib import Path

from wakeful_cli.client import Client
from wakeful_cli.doctor.checks.last_good import Plugin, plugins_of
from wakeful_cli.doctor.findings import Finding, fault, ok, warning
from wakeful_cli.plugins.api import PluginApi
from wakeful_cli.plugins.status import advice_on, command_for
from wakeful_common.errors import InvalidError
from wakeful_common.limits import MIB
from wakeful_common.messages import PluginState
from wakeful_common.settings import Settings

_SOURCE_LIMIT_BYTES = 2 * MIB


async def survey_running(client: Client) -> tuple[list[Finding], dict[str, Plugin]]:
    states = await PluginApi(client).states()
    return [_finding_of(state) for state in states], plugins_of(states)


def survey_files(settings: Settings) -> tuple[list[Finding], dict[str, Plugin]]:
    from wakeful_kernel.plugins.install.discovery import discover, find_bundled
    from wakeful_kernel.plugins.runtime.folders import Folders

    folders, findings, plugins = Folders(settings.home), [], {}
    try:
        bundled = find_bundled(folders.bundled, settings.bundled_plugins)
    except InvalidError as error:
        bundled = find_bundled(folders.bundled, "all")
        findings.append(fault("settings", str(error), "Correct WAKEFUL_BUNDLED_PLUGINS, or unset it."))
    for name, source in sorted(discover(folders.watched, bundled).items()):
        version, cause = "", None
        try:
            version = _read_version(source.path)
        except SyntaxError as error:
            cause = f"{error.filename}, line {error.lineno}: {error.msg}."
        except (OSError, ValueError, RecursionError, MemoryError) as error:
            cause = str(error)
        plugins[name] = Plugin(version, "failed" if cause else None)
        subject, fix = f"plugin {name}", f"Correct or remove {source.path}."
        findings.append(fault(subject, cause, fix) if cause else ok(subject, "its files are sound"))
    return findings, plugins


def _read_version(path: Path) -> str:
    from wakeful_protocol.manifest import read_manifest

    manifest = read_manifest(path) if path.is_dir() else None
    entry = path / manifest.entry if manifest else path
    if not entry.is_file():
        raise ValueError(f"{entry.name} is not a file.")
    if entry.suffix == ".py" and entry.stat().st_size < _SOURCE_LIMIT_BYTES:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(entry.read_bytes(), entry.name)
    return manifest.version if manifest else ""


def _finding_of(state: PluginState) -> Finding:
    subject = f"plugin {state.name}"
    if state.error or state.state in ("failed", "restarting"):
        kind = fault if state.load_failed or state.fell_back or state.state in ("failed", "restarting") else warning
        fix = f"Read `{command_for(state, 'logs')}`, correct it, and run `{command_for(state, 'restart')}`."
        return kind(subject, state.error or f"It is {state.state}.", fix)
    if state.needs and state.origin != "bundled":  # most bundled ones are never set up, and need not be
        return warning(subject, f"It needs {state.needs.rstrip('.')}.", advice_on(state))
    return ok(subject, f"{state.version} {state.state}".strip())
