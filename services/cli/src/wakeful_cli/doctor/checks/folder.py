"""Checks the data folder, without making it."""

import os
import shutil
from pathlib import Path

from wakeful_cli.doctor.findings import Finding, fault, ok, warning
from wakeful_common.limits import MIB

_SUBJECT = "data folder"
_FULL_BELOW_MIB, _LOW_BELOW_MIB = 50, 1024


def examine_folder(home: Path) -> list[Finding]:
    nearest = next(path for path in (home, *home.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        return [fault(_SUBJECT, f"{nearest} is not a folder.", "Move it away, or set WAKEFUL_HOME to a folder.")]
    if not os.access(nearest, os.R_OK | os.W_OK | os.X_OK):
        fix = f"Make it writable for the user with id {os.getuid()}, or set WAKEFUL_HOME to another folder."
        return [fault(_SUBJECT, f"{nearest} cannot be written.", fix)]
    free_mib = shutil.disk_usage(nearest).free // MIB
    if free_mib < _LOW_BELOW_MIB:
        kind = fault if free_mib < _FULL_BELOW_MIB else warning
        fix = "Free some space: on a full disk, messages are refused."
        return [kind(_SUBJECT, f"The disk of {home} has {free_mib:,} MiB free.", fix)]
    made = "" if nearest == home else ", made at the first start"
    return [ok(_SUBJECT, f"{home}{made}, with {free_mib / 1024:,.1f} GiB free")]
