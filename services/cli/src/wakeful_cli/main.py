"""The commands. Each imports what it needs when it runs, so that none pays for another's start-up."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from wakeful_cli.acp.commands import acp
from wakeful_cli.backup.commands import backup, restore
from wakeful_cli.doctor.commands import doctor, logs, status
from wakeful_cli.failures import command_settings
from wakeful_cli.memory.commands import memory_app
from wakeful_cli.plugins.commands import plugin_app
from wakeful_common.errors import InvalidError
from wakeful_common.limits import HIGHEST_CLIENT_LEVEL

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(plugin_app, name="plugin")
app.add_typer(memory_app, name="memory")


class Service(StrEnum):
    KERNEL = "kernel"
    MEMORY = "memory"
    GATEWAY = "provider-gw"
    WEBUI = "webui"


_Host = Annotated[str, typer.Option(help="The address that the web server listens on.")]
_Port = Annotated[int, typer.Option(min=0, max=65535, envvar="WAKEFUL_PORT", help="Its port.")]
_User = Annotated[str | None, typer.Option(help="Speak as this guest.")]


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(version("wakeful"))
        raise typer.Exit


@app.callback()
def _wakeful(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """A self-hosted, always-on personal agent."""


@app.command()
def up(host: _Host = "127.0.0.1", port: _Port = 8080) -> None:
    """Run all of Wakeful in this process, and print a sign-in link."""
    from wakeful_cli.server.run import run_services

    with command_settings() as settings:
        run_services(settings, list(Service), host, port)


@app.command()
def serve(
    service: Service,
    host: _Host = "127.0.0.1",
    port: _Port = 8080,
    heartbeat: Annotated[
        Path | None, typer.Option(help="Touch this file every 2 s while the service answers on the bus.")
    ] = None,
) -> None:
    """Run one service, joined to the others by WAKEFUL_NATS_URL."""
    from wakeful_cli.server.run import run_services

    with command_settings() as settings:
        if not settings.nats_url:
            raise InvalidError("A service by itself needs WAKEFUL_NATS_URL to reach the others. `wakeful up` runs all.")
        run_services(settings, [service], host, port, heartbeat)


@app.command()
def ask(
    text: Annotated[list[str], typer.Argument(help="The message, or - to read it from standard input.")],
    user: _User = None,
    level: Annotated[int, typer.Option(min=0, max=HIGHEST_CLIENT_LEVEL, help="Interrupt at this level.")] = 0,
) -> None:
    """Send one message to the running Wakeful, and print its reply. Ctrl-C stops the task."""
    from wakeful_cli.conversation.ask import ask_once, read_piped

    with command_settings() as settings:
        ask_once(settings, read_piped(sys.stdin.buffer) if text == ["-"] else " ".join(text), user, level)


@app.command()
def chat(user: _User = None) -> None:
    """Talk to the running Wakeful. Ctrl-C stops the task, and Ctrl-D leaves."""
    from wakeful_cli.conversation.chat import chat_until_done

    with command_settings() as settings:
        chat_until_done(settings, user)


@app.command()
def token() -> None:
    """Print the owner's token, for API clients and the sign-in page."""
    from wakeful_common.home import ensure_token

    with command_settings() as settings:
        typer.echo(ensure_token(settings))


for _command in (acp, doctor, status, logs, backup, restore):
    app.command()(_command)
