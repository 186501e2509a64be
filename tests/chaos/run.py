"""One run: load, faults, and the checks."""

import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2

from tests.chaos.backups import back_up, of_backup
from tests.chaos.checks import of_inputs, of_memory, of_tools
from tests.chaos.faults import inflict
from tests.chaos.load import TALLY, Load
from tests.support.processes import until
from tests.support.wakeful import unique

_RECOVERY_LIMIT_S = 240
_BACKUP_EVERY_FAULTS = 20


def endure(compose, model, faults, seed, disk=None):
    """Gives what was violated."""
    wakeful, recoveries_s = compose.api(model), []
    (compose.clone / "plugins" / "local" / "tally.py").write_text(TALLY)
    until(lambda: wakeful.plugins().get("tally", {}).get("tools"), "the plugin")
    backups = []
    with Load(wakeful, seed) as load, ThreadPoolExecutor(1) as backing_up:
        for number, fault in enumerate(faults, 1):
            if number % _BACKUP_EVERY_FAULTS == min(2, len(faults)):
                path = compose.clone / f"backup-at-fault-{number}"
                backups.append(backing_up.submit(back_up, compose, load.history, path))
            time.sleep(1)
            inflict(fault, compose, disk)
            ended_at = time.monotonic()
            until(lambda: _is_whole(wakeful), f"the stack to recover from: {fault}", _RECOVERY_LIMIT_S)
            recoveries_s.append(time.monotonic() - ended_at)
            print(f"{number}. {fault}: whole again after {recoveries_s[-1]:.1f} s", flush=True)
    history = load.history
    finals = {id: wakeful.http.get(f"/api/v1/messages/{id}?wait=60").json() for id in history.accepted}
    for (status, error), count in Counter((each.get("status"), each.get("error")) for each in finals.values()).items():
        print(f"{count:,} inputs: {status}. {error or ''}")
    print(f"{len(history.remembered):,} memories were confirmed.")
    print(f"Recovery took {statistics.median(recoveries_s):.1f} s at the median, and {max(recoveries_s):.1f} at most.")
    violations = [*of_inputs(compose, history, finals), *of_tools(compose, model, finals), *of_memory(wakeful, history)]
    for backup in (each.result() for each in backups):
        violations += [f"in {backup.path.name}, {each}" for each in of_backup(backup, model)]
        held = f"{len(backup.confirmed.accepted):,} inputs and {len(backup.confirmed.remembered):,} memories"
        print(f"{backup.path.name} took {backup.attempts} attempts, and was restored and checked for {held}.")
    return violations


def _is_whole(wakeful):
    with suppress(httpx2.TransportError, AssertionError):
        wakeful.api("POST", "memory/documents", {"user": "probe", "documents": [{"id": "probe", "text": "probe"}]})
        return (
            all(each["state"] != "down" for each in wakeful.services().values())
            and wakeful.search("probe", user="probe") == ["probe"]
            and wakeful.ask(unique("are you there"), user="probe")["status"] == "done"
        )
    time.sleep(0.3)
    return False
