"""An idle Wakeful seldom wakes, and still notices what it must."""

import sys
import time

import pytest

from tests.support.processes import context_switches, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and inotify")

HOARDER = """
    @plugin.task
    def hoard():
        await_file("go")
        (plugin.data_dir / "go").unlink()
        hoard = [b"x" * 2**20 for _ in range(300)]
        time.sleep(60)
"""


def test_it_seldom_wakes_and_still_kills_a_plugin_that_grows_outside_a_call(launch):
    wakeful = launch(WAKEFUL_BUNDLED_PLUGINS="cron,files", WAKEFUL_PLUGIN_MEMORY_MIB=200)
    wakeful.use("file_write", path="list.txt", content="milk")
    pid = wakeful.programs["kernel"].process.pid

    def is_quiet_for(span_s):
        before = context_switches(pid)
        time.sleep(span_s)
        return (context_switches(pid) - before).total() < 5 * span_s

    until(lambda: is_quiet_for(3), "under five wake-ups a second", timeout_s=60)
    wakeful.add_plugin("hoarder", HOARDER)
    time.sleep(1)  # so that the monitor has come to rest
    wakeful.touch("hoarder", "go")
    until(lambda: "it used over 200 MiB of memory" in wakeful.log, "the plugin to be killed")
