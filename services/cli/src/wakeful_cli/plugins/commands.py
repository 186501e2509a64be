"""The commands and their options. Each imports what it needs when it runs."""

import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wakeful_cli.failures import command_settings, failures_explained

if TYPE_CHECKING:
    from wakeful_cli.plugins.api import PluginApi

plugin_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Write, install and manage plugins.")

_Name = Annotated[str, typer.Argument(help="The plugin's name, as `wakeful plugin list` shows it.")]
_Source = Annotated[Path, typer.Argument(exists=True, help="The plugin's folder, or its one .py or .lua file.")]
_Yes = Annotated[bool, typer.Option("--yes", "-y", help="Grant all that it asks for, without a question.")]


def _with_api(work: Callable[["PluginApi"], Awaitable[None]]) -> None:
    from wakeful_cli.client import with_client
    from wakeful_cli.plugins.api import PluginApi

    with command_settings() as settings:
        with_client(settings, lambda client: work(PluginApi(client)))


def _checked_sha256(text: str | None) -> str | None:
    if text is not None and not re.fullmatch("[0-9a-fA-F]{64}", text):
        raise typer.BadParameter("it must be 64 hexadecimal digits.")
    return text


@plugin_app.command()
def new(
    name: Annotated[Path, typer.Argument(help="The folder to make. The plugin gets its name.")],
    lua: Annotated[bool, typer.Option("--lua", help="Write it in Lua, not Python.")] = False,
) -> None:
    """Start a plugin, with a test that passes."""
    from wakeful_cli.plugins.authoring import start_plugin

    with failures_explained():
        start_plugin(name, "lua" if lua else "python")


@plugin_app.command("test")
def check(source: _Source = Path()) -> None:
    """Load a plugin and run its tests. This needs no running Wakeful and no key."""
    from wakeful_cli.screen import show
    from wakeful_common.errors import WakefulError
    from wakeful_sdk.testing.check import CheckError, check_plugin

    with failures_explained():
        try:
            check_plugin(source, show)
        except CheckError as error:
            raise WakefulError(str(error)) from None


@plugin_app.command()
def build(
    source: _Source = Path(),
    output: Annotated[Path, typer.Option("--output", "-o", help="The .hmap file, or a folder for it.")] = Path(),
) -> None:
    """Pack a plugin as NAME-VERSION.hmap, and print its SHA-256."""
    from wakeful_cli.plugins.authoring import write_package

    with failures_explained():
        write_package(source, output)


@plugin_app.command()
def install(
    source: Annotated[str, typer.Argument(help="A .hmap file or URL, a folder, a .py or .lua file, or - for stdin.")],
    sha256: Annotated[
        str | None, typer.Option(metavar="HEX", callback=_checked_sha256, help="Refuse a package with another hash.")
    ] = None,
    yes: _Yes = False,
) -> None:
    """Install or upgrade a plugin in the running Wakeful."""
    from wakeful_cli.plugins.installing import install_plugin

    _with_api(lambda api: install_plugin(api, source, sha256, is_agreed=yes))


@plugin_app.command()
def remove(
    name: _Name, purge: Annotated[bool, typer.Option("--purge", help="Delete its data and settings too.")] = False
) -> None:
    """Remove a plugin. Its data and settings are kept."""
    from wakeful_cli.plugins.installing import remove_plugin

    _with_api(lambda api: remove_plugin(api, name, purge))


@plugin_app.command("list")
def list_(as_json: Annotated[bool, typer.Option("--json", help="Print all that is known, as JSON.")] = False) -> None:
    """Show each plugin's state, and what it needs."""
    from wakeful_cli.plugins.status import list_plugins

    _with_api(lambda api: list_plugins(api, as_json))


@plugin_app.command()
def logs(
    name: _Name, follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until Ctrl-C.")] = False
) -> None:
    """Show what a plugin has printed, and what has happened to it."""
    from wakeful_cli.plugins.status import print_log

    _with_api(lambda api: print_log(api, name, follow))


@plugin_app.command()
def grant(
    name: _Name,
    capabilities: Annotated[list[str] | None, typer.Argument(help="With none, you are asked about all.")] = None,
    allow_tool_override: Annotated[
        bool, typer.Option("--allow-tool-override", help="Let it replace other plugins' tools.")
    ] = False,
    yes: _Yes = False,
) -> None:
    """Grant capabilities that a plugin declares."""
    from wakeful_cli.plugins.grants import grant_to

    _with_api(lambda api: grant_to(api, name, capabilities or [], allow_tool_override, is_agreed=yes))


@plugin_app.command()
def revoke(
    name: _Name,
    capabilities: Annotated[list[str] | None, typer.Argument(help="With none, every grant is taken back.")] = None,
    tool_override: Annotated[
        bool, typer.Option("--allow-tool-override", help="Take back its right to replace other plugins' tools.")
    ] = False,
) -> None:
    """Take grants back."""
    from wakeful_cli.plugins.grants import revoke_from

    _with_api(lambda api: revoke_from(api, name, capabilities or [], tool_override))


@plugin_app.command("set")
def set_(
    name: _Name,
    assignments: Annotated[
        list[str] | None,
        typer.Argument(metavar="KEY=VALUE", help="A KEY alone is asked for unseen, or read from a pipe."),
    ] = None,
    unset: Annotated[list[str] | None, typer.Option(metavar="KEY", help="Forget this one. May be repeated.")] = None,
) -> None:
    """Show a plugin's settings, or change them."""
    from wakeful_cli.plugins.settings import change_settings, show_settings

    if assignments or unset:
        _with_api(lambda api: change_settings(api, name, assignments or [], unset or []))
    else:
        _with_api(lambda api: show_settings(api, name))


@plugin_app.command()
def restart(name: _Name) -> None:
    """Load a plugin afresh, also one that is parked after crashes."""
    from wakeful_cli.plugins.status import restart_plugin

    _with_api(lambda api: restart_plugin(api, name))
