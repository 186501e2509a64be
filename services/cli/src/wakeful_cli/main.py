"""The commands. Each imports what it needs when it runs, so that none pays for another's start-up."""

import logging
import os
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal, get_args

import typer

from wakeful_cli.failures import command_settings
from wakeful_cli.memory.commands import memory_app
from wakeful_cli.plugins.commands import plugin_app
from wakeful_common.errors import InvalidError, WakefulError
from wakeful_common.limits import HIGHEST_CLIENT_LEVEL

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(plugin_app, name="plugin")
app.add_typer(memory_app, name="memory")


_Service = Literal["kernel", "memory", "provider-gw", "webui", "backups"]
_Host = Annotated[str, typer.Option(help="The address that the web server listens on.")]
_Port = Annotated[int, typer.Option(min=0, max=65535, envvar="WAKEFUL_PORT", help="Its port.")]
_User = Annotated[str | None, typer.Option(help="Speak as this guest.")]
_Topic = Annotated[str | None, typer.Option(help="Speak in this topic, which is started if it is new.")]
_NoKeys = Annotated[bool, typer.Option("--no-keys", help="Leave keys out, and ask for no passphrase.")]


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
    from wakeful_backup.switching import settled
    from wakeful_cli.server.run import run_services

    with command_settings() as settings, settled(settings):
        run_services(settings, get_args(_Service), host, port)


@app.command()
def serve(
    service: _Service,
    host: _Host = "127.0.0.1",
    port: _Port = 8080,
    heartbeat: Annotated[
        Path | None, typer.Option(help="Touch this file every 2 s while the service answers on the bus.")
    ] = None,
) -> None:
    """Run one service, joined to the others by WAKEFUL_NATS_URL."""
    from wakeful_backup.switching import settled, watching
    from wakeful_cli.server.run import run_services

    # Between backups, that service does not stand in the way of a restore.
    with command_settings() as settings, (watching if service == "backups" else settled)(settings):
        if not settings.nats_url:
            raise InvalidError("A service by itself needs WAKEFUL_NATS_URL to reach the others. `wakeful up` runs all.")
        run_services(settings, [service], host, port, heartbeat)


@app.command()
def ask(
    text: Annotated[list[str], typer.Argument(help="The message, or - to read it from standard input.")],
    user: _User = None,
    topic: _Topic = None,
    level: Annotated[int, typer.Option(min=0, max=HIGHEST_CLIENT_LEVEL, help="Interrupt at this level.")] = 0,
    quote: Annotated[bool, typer.Option("--quote", help="Pass on standard input with it, as outside text.")] = False,
) -> None:
    """Send one message to the running Wakeful, and print its reply. Ctrl-C stops the task."""
    from wakeful_cli.conversation.ask import ask_once, read_piped

    with command_settings() as settings:
        quoted = read_piped(sys.stdin.buffer) if quote else ""
        words = read_piped(sys.stdin.buffer) if text == ["-"] else " ".join(text)
        ask_once(settings, words, user, topic, level, quoted)


@app.command()
def chat(user: _User = None, topic: _Topic = None) -> None:
    """Talk to the running Wakeful. Ctrl-C stops the task, and Ctrl-D leaves."""
    from wakeful_cli.client import with_client
    from wakeful_cli.conversation.chat import chat_until_done

    with command_settings() as settings:
        with_client(settings, lambda client: chat_until_done(client, user, topic))


@app.command()
def token() -> None:
    """Print the owner's token, for API clients and the sign-in page."""
    from wakeful_backup.switching import settled
    from wakeful_common.home import ensure_token

    with command_settings() as settings, settled(settings):
        typer.echo(ensure_token(settings))


@app.command()
def acp(
    user: Annotated[str | None, typer.Option(help="Act as this guest, instead of the guest editor.")] = None,
    owner: Annotated[bool, typer.Option("--owner", help="Act as the owner, with all tools and approvals.")] = False,
) -> None:
    """Let an editor drive the running Wakeful, by the Agent Client Protocol on standard input and output."""
    with command_settings() as settings:
        if owner and user is not None:
            raise InvalidError("Give either --owner or --user, not both.")
        if user is not None and not user.strip():
            raise InvalidError("--user needs a guest's name.")
        if not find_spec("acp"):
            raise WakefulError("This needs the library agent-client-protocol. Install the extra wakeful[plugins].")
        from wakeful_cli.acp.agent import serve_editor

        serve_editor(settings, user, owner)


@app.command()
def doctor(
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    ask: Annotated[bool, typer.Option("--ask", help="Also ask the model a question, which spends tokens.")] = False,
) -> None:
    """Check everything, running or not, and print each fault's cause and fix. Exits with 1 if there is one."""
    import asyncio

    from wakeful_cli.doctor.checks.environment import examine_settings
    from wakeful_cli.doctor.display import OutputRedactor, print_json, print_text
    from wakeful_cli.doctor.examination import examine
    from wakeful_cli.doctor.findings import Report

    logging.disable()  # what the clients and the gateway would log is in the report
    settings, about_settings = examine_settings(os.environ)
    report = asyncio.run(examine(settings, ask)) if settings else Report([])
    # In Docker, the report has the container's settings too.
    report.findings = list(dict.fromkeys([*about_settings, *report.findings]))
    (print_json if as_json else print_text)(report, OutputRedactor(settings))
    raise typer.Exit(1 if report.fault_count else 0)


@app.command()
def status() -> None:
    """Show the containers or the services. Exits with 1 unless all are well."""
    from wakeful_cli.doctor.deployment import look_around
    from wakeful_cli.doctor.display import OutputRedactor
    from wakeful_cli.doctor.status import show_status

    with command_settings() as settings:
        is_well = show_status(look_around(settings), OutputRedactor(settings))
    raise typer.Exit(0 if is_well else 1)


@app.command()
def logs(
    service: Annotated[str | None, typer.Argument(help="Only this container's.")] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until Ctrl-C.")] = False,
    tail: Annotated[int, typer.Option("--tail", "-n", min=0, max=10**9, help="Lines of each log.")] = 100,
) -> None:
    """Show the containers' logs, or the log of `wakeful up`."""
    from wakeful_cli.doctor.deployment import look_around
    from wakeful_cli.doctor.display import OutputRedactor
    from wakeful_cli.doctor.logs import log_lines
    from wakeful_cli.screen import show

    with command_settings() as settings, suppress(KeyboardInterrupt):
        redactor = OutputRedactor(settings)
        for line in log_lines(settings, look_around(settings), service, tail, follow):
            show(redactor.clean(line).expandtabs())


@app.command()
def backup(
    file: Annotated[str, typer.Argument(help="The archive to write, or - for standard output.")],
    no_keys: _NoKeys = False,
) -> None:
    """Save everything in one archive, running or not. A passphrase encrypts it, and lets the keys go in."""
    from wakeful_cli.backup import run_backup

    with command_settings() as settings:
        run_backup(settings, file, with_keys=not no_keys)


@app.command()
def repair() -> None:
    """Go on without a backup: set damaged stores aside and start them anew, while Wakeful is stopped."""
    from wakeful_cli.backup import run_repair

    with command_settings() as settings:
        run_repair(settings)


@app.command()
def restore(
    file: Annotated[str, typer.Argument(help="The archive to read, or - for standard input.")],
    replace: Annotated[bool, typer.Option("--replace", help="Erase what Wakeful holds now.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Only prove that it restores. Wakeful may run.")] = False,
    no_keys: _NoKeys = False,
) -> None:
    """Put an archive back, on any back ends, while Wakeful is stopped."""
    from wakeful_cli.backup import run_check, run_restore

    with command_settings() as settings:
        if check:
            run_check(settings, file, with_keys=not no_keys)
        else:
            run_restore(settings, file, may_replace=replace, with_keys=not no_keys)
