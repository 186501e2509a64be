"""How the scheduled backups went. A Wakeful that runs says that in its status."""

from pathlib import Path

from wakeful_cli.doctor.findings import Finding, fault
from wakeful_common.backups import last_failure


def examine_backups(home: Path) -> list[Finding]:
    if not (failure := last_failure(home)):
        return []
    fix = "Correct what it names, start Wakeful, and choose Back up now on the Settings page."
    return [fault("service backups", f"The last backup failed. {failure.cause}", fix)]
