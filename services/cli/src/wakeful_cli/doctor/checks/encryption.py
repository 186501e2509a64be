"""Checks that the encryption key opens the saved secrets: by a service's word, or else by reading its store."""

from collections.abc import Container
from functools import partial

from wakeful_backup.layouts import LAYOUTS
from wakeful_cli.doctor.checks.files import peek_rows
from wakeful_cli.doctor.checks.services import Answer
from wakeful_cli.doctor.findings import Finding, fault
from wakeful_common.home import saved_encryption_key
from wakeful_common.settings import Settings
from wakeful_common.store.lost_key import LOST_KEY, PUT_KEY_BACK, KeyCheck
from wakeful_common.vault import Vault
from wakeful_kernel.state.layout import CONFIGURATIONS_TABLE

_SERVICES = {"kernel": "kernel", "gateway": "provider-gw"}


async def examine_key(settings: Settings, answer: Answer, plugins: Container[str], may_read: bool) -> list[Finding]:
    findings = []
    for layout in (each for each in LAYOUTS if each.sealed):
        if answer.is_up(service := _SERVICES[layout.service]):
            problem = answer.services[service].problem
        elif not may_read:
            continue
        else:
            vault = Vault(lambda: saved_encryption_key(settings) or "")
            scan = partial(peek_rows, settings, layout)
            check = KeyCheck(layout, scan, vault, lambda table, key: table != CONFIGURATIONS_TABLE or key in plugins)
            problem = await check.problem()
        if problem and LOST_KEY in problem:
            cause = problem[problem.index(LOST_KEY) :].removesuffix(PUT_KEY_BACK).strip()
            findings.append(fault("encryption key", cause, PUT_KEY_BACK))
    return findings
