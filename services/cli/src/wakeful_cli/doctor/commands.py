"""`wakeful doctor`, `wakeful status` and `wakeful logs`."""

import logging
import os
from contextlib import suppress
from typing import Annotated

import typer

from wakeful_cli.failures import command_settings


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


def status() -> None:
    """Show the containers or the services. Exits with 1 unless all are well."""
    import asyncio

    from wakeful_cli.doctor.display import OutputRedactor
    from wakeful_cli.doctor.status import look_around, show_status

    with command_settings() as settings:
        is_well = show_status(asyncio.run(look_around(settings)), OutputRedactor(settings))
    raise typer.Exit(0 if is_well else 1)


def logs(
    service: Annotated[str | None, typer.Argument(help="Only this container's.")] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until Ctrl-C.")] = False,
    tail: Annotated[int, typer.Option("--tail", "-n", min=0, max=10**9, help="Lines of each log.")] = 100,
) -> None:
    """Show the containers' logs, or the log of `wakeful up`."""
    import asyncio

    from wakeful_cli.doctor.display import OutputRedactor
    from wakeful_cli.doctor.logs import log_lines
    from wakeful_cli.doctor.status import look_around
    from wakeful_cli.screen import show

    with command_settings() as settings, suppress(KeyboardInterrupt):
        redactor = OutputRedactor(settings)
        for line in log_lines(settings, asyncio.run(look_around(settings)), service, tail, follow):
            show(redactor.clean(line).expandtabs())
