"""Examines a running Wakeful when a plugin asks. `doctor` does it, in a process of its own."""

import asyncio
import os
import sys
from contextlib import suppress

import msgspec

from wakeful_common.errors import WakefulError
from wakeful_common.home import saved_log_place
from wakeful_common.settings import Settings
from wakeful_sdk import Diagnosis

_LOG_LINES = 2000
_LINE_LIMIT_CHARS = 500


async def diagnose(settings: Settings) -> Diagnosis:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-c", "from wakeful_cli.main import app; app()", "doctor", "--json"),
        env=os.environ | {"WAKEFUL_HOME": str(settings.home)},
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
    )
    try:
        report, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    try:
        diagnosis = msgspec.json.decode(report, type=Diagnosis)
    except msgspec.DecodeError:
        raise WakefulError(f"`wakeful doctor` ended with code {process.returncode}, and gave no report.") from None
    diagnosis.log = await asyncio.to_thread(_end_of_log, settings)
    return diagnosis


def _end_of_log(settings: Settings) -> list[str]:
    """Only a file tells of earlier runs."""
    from wakeful_cli.doctor.display import OutputRedactor
    from wakeful_cli.doctor.logs import lines_of_file

    with suppress(WakefulError):
        if not settings.nats_url and (path := saved_log_place(settings.home)) and path.is_file():
            redactor = OutputRedactor(settings)
            return [redactor.clean(line)[:_LINE_LIMIT_CHARS] for line in lines_of_file(path, _LOG_LINES, follow=False)]
    return []
