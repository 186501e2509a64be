"""Wherever a kill cuts an update or a removal short, the next start finds the old state or the new."""

import asyncio
import itertools
import os
import shutil
import signal
import sys
import traceback
from contextlib import asynccontextmanager

import pytest

from tests.support.processes import until
from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.bus.embedded import InProcessTransport
from wakeful_common.settings import Settings
from wakeful_common.store.embedded import open_sqlite_store
from wakeful_common.vault import Vault
from wakeful_kernel.plugins.install.drafts import swap
from wakeful_kernel.service import run_kernel
from wakeful_protocol.package import build

CHANGES_TO_FILES = ("os.mkdir", "os.rename", "os.remove", "os.rmdir")
DICE = """
from dataclasses import dataclass
from pathlib import Path
from wakeful_sdk import Plugin
plugin = Plugin("dice")
@dataclass
class Settings:
    sides: int = 6
settings = plugin.settings(Settings)
plugin.tool(name=f"VERSION_{Path(__file__).with_name('part').read_text()}_{settings.sides}")(lambda: 4)
"""


def package(folder, version):
    (source := folder / version / "dice").mkdir(parents=True)
    (source / "plugin.py").write_text(DICE.replace("VERSION", version))
    (source / "part").write_text(version)
    return messages.Installation(build(source).data)


@asynccontextmanager
async def kernel_in(home):
    bus, settings = Bus(InProcessTransport()), Settings(home=home, bundled_plugins="none")
    async with open_sqlite_store(home) as store, run_kernel(settings, bus, store, Vault(lambda: "a key")):
        yield bus, store


def was_killed(home, endpoint, request, at_write):
    """Makes the request in a child, which dies as it is about to make that write to a file or to the journal."""
    writes = itertools.count()

    def count_write():
        if next(writes) == at_write:
            os.kill(os.getpid(), signal.SIGKILL)

    def audit(event, arguments):
        is_write = arguments[2] & os.O_WRONLY if event == "open" else event in CHANGES_TO_FILES
        if is_write and f"{home}/cache/tmp" not in str(arguments[0]):
            count_write()

    async def ask():
        async with kernel_in(home) as (bus, store):
            commit = store.commit
            store.commit = lambda *arguments: count_write() or commit(*arguments)
            sys.addaudithook(audit)
            await bus.call(endpoint, request, 60)

    if not (child := os.fork()):
        try:
            asyncio.run(ask())
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code != 0


async def state_of(home):
    """The tools, whether the settings are there, and whether the data is."""
    async with kernel_in(home) as (bus, store):
        await asyncio.to_thread(until, lambda: not any(home.glob("installed/.purge-*")), "a purge to be finished")
        states = await bus.call(messages.LIST_PLUGINS, messages.Empty())
        if states:  # which waits for the load
            states = [await bus.call(messages.GRANT_PLUGIN, messages.Grant("dice", None, None), 60)]
        has_settings = b"sides" in (await store.get("plugin_configurations", "dice") or b"")
    assert [each.error for each in states if each.error] == []
    assert [each.name for each in (home / "installed").iterdir()] == [each.name for each in states]
    assert [each.name for each in home.glob("cache/plugins/*")] == [each.name for each in states]
    return (
        tuple(tool for each in states for tool in each.tools),
        has_settings,
        (home / "data/plugins/dice/score").exists(),
    )


@pytest.mark.slow
@pytest.mark.parametrize("change", ["update", "purge"])
def test_a_kill_at_each_write_leaves_the_old_state_or_the_new(tmp_path, change):
    async def set_up():
        async with kernel_in(home) as (bus, _):
            await bus.call(messages.INSTALL_PLUGIN, package(tmp_path, "old"), 60)
            await bus.call(messages.CONFIGURE_PLUGIN, messages.SettingsChange("dice", {"sides": 20}), 60)
        (home / "data/plugins/dice/score").touch()

    (home := tmp_path / "home").mkdir()
    asyncio.run(set_up())
    pristine, old = shutil.copytree(home, tmp_path / "pristine", symlinks=True), (("old_old_20",), True, True)
    endpoint, request, new = {
        "update": (messages.INSTALL_PLUGIN, package(tmp_path, "new"), (("new_new_20",), True, True)),
        "purge": (messages.REMOVE_PLUGIN, messages.Removal("dice", True), ((), False, False)),
    }[change]
    found = []
    while was_killed(home, endpoint, request, at_write=len(found)):
        found.append(asyncio.run(state_of(home)))
        shutil.rmtree(home)
        shutil.copytree(pristine, home, symlinks=True)
    assert [state for state, _ in itertools.groupby(found)] == [old, new]


def test_the_old_version_comes_back_when_the_new_one_cannot_be_moved_in(tmp_path):
    (place := tmp_path / "dice").mkdir()
    (place / "plugin.py").write_text("old")
    (tmp_path / "draft").mkdir()
    with pytest.raises(FileNotFoundError):
        swap(tmp_path / "draft" / "missing", place)
    assert (place / "plugin.py").read_text() == "old"
