"""Prints what was found. All of it may quote other people's text, so it loses its secrets and terminal escapes."""

import json
import re
from contextlib import suppress
from typing import Any

import msgspec

from wakeful_cli.doctor.findings import Report
from wakeful_cli.screen import columns, printable, show
from wakeful_common.errors import WakefulError
from wakeful_common.home import saved_encryption_key, saved_token
from wakeful_common.masking import KnownSecrets, mask
from wakeful_common.settings import Settings

_ESCAPE_SEQUENCE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))")
_SIGN_IN_CODE = re.compile(r"(?<=/#code=)\S+")
_DETAIL_LIMIT_CHARS = 800


class OutputRedactor:
    """Removes this installation's secrets, and terminal escapes, from text that is about to be printed."""

    def __init__(self, settings: Settings | None) -> None:
        secrets = settings.secrets() if settings else []
        for read in (saved_token, saved_encryption_key):
            with suppress(WakefulError):
                if settings and (secret := read(settings)):
                    secrets.append(secret)
        self._known = KnownSecrets(secrets, is_for_logs=True)

    def clean(self, text: str) -> str:
        """Escapes go first, since one could split a secret."""
        return _SIGN_IN_CODE.sub("...", mask(printable(_ESCAPE_SEQUENCE.sub("", text)), self._known))

    def brief(self, text: str) -> str:
        line = " ".join(self.clean(text).split())
        return line if len(line) <= _DETAIL_LIMIT_CHARS else f"{line[:_DETAIL_LIMIT_CHARS]} ..."


def print_json(report: Report, redactor: OutputRedactor) -> None:
    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: each if key == "state" else cleaned(each) for key, each in value.items()}
        if isinstance(value, list):
            return [cleaned(each) for each in value]
        return value and redactor.brief(value)

    print(json.dumps({"ok": not report.fault_count, **cleaned(msgspec.to_builtins(report))}, indent=2))


def print_text(report: Report, redactor: OutputRedactor) -> None:
    rows = []
    for finding in report.findings:
        state = finding.state.upper() if finding.state == "fault" else finding.state
        rows.append((state, redactor.brief(finding.subject), redactor.brief(finding.detail)))
        if finding.fix:
            rows.append(("", "", f"Fix: {redactor.brief(finding.fix)}"))
    show(*columns(rows), "")
    if report.last_good_at:
        heading = "Changed" if report.changes else "Nothing has changed"
        show(f"{heading} since the last healthy start, at {report.last_good_at}{':' if report.changes else '.'}")
        show(*(f"  {redactor.brief(change)}" for change in report.changes))
    show({0: "No faults.", 1: "1 fault."}.get(report.fault_count, f"{report.fault_count} faults."))
