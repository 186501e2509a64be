import os
import signal

import pytest

from tests.support.model import Refusal
from tests.support.processes import until

SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "recoverydiag"}


def verdict_of(wakeful):
    while (reply := wakeful.ask("/diag")["reply"]).startswith("Still looking"):
        pass
    return reply


@pytest.mark.timeout(240)
def test_a_home_that_worked_and_is_then_broken(launch, model):
    wakeful = launch(**SETTINGS)
    until((wakeful.home / "last-good.json").exists, "the healthy start to be recorded", timeout_s=90)
    assert wakeful.use("diag_loc").startswith("Verdict: nothing is broken now.")
    assert wakeful.use("diag_triage", exit_code=137).startswith("Exit code 137 stands for SIGKILL: It was killed")
    assert "not found" in wakeful.use("diag_triage", exit_code=127)
    assert "there is no signal NOPE" in wakeful.use("diag_triage", signal="nope")

    wakeful.programs["kernel"].kill(signal.SIGTERM)
    wakeful.write_plugin("fragile", "import ctypes\nctypes.string_at(0)")
    wakeful.write_plugin("needy", "import a_missing_library")
    wakeful.environment["WAKEFUL_ROUND_LIMIT"] = "9"
    wakeful.start().await_plugin("fragile")
    wakeful.await_plugin("needy")
    with (wakeful.home / "graph.sqlite").open("r+b") as file:  # now, since a start would refuse it
        file.seek(-4096, os.SEEK_END)
        file.write(b"\xff" * 4096)

    assert "The plugin fragile ended. Exit code -11 stands for SIGSEGV" in wakeful.use("diag_triage")
    assert wakeful.use("diag_db").startswith("Fault in the store graph.")
    assert "A library is missing" in wakeful.use("diag_log_scan")
    changes = wakeful.use("diag_delta")
    assert "WAKEFUL_ROUND_LIMIT was" in changes
    assert "The plugin fragile is new." in changes

    asked = len(model.requests)
    verdict = verdict_of(wakeful)
    assert verdict.startswith("Verdict: the fault is in the store graph.")
    assert "wakeful restore" in verdict
    assert len(verdict) < 4000
    assert len(model.requests) == asked


def test_a_refused_key_is_found_across_services_with_no_model(launch, model):
    wakeful = launch("split", **SETTINGS)
    assert wakeful.ask(model.on("hello", Refusal(401, {"error": {"message": "Incorrect key"}})))["status"] == "failed"
    verdict = verdict_of(wakeful)
    assert verdict.startswith("Verdict: the fault is in the model openai/scripted.")
    assert "401" in verdict
