"""What a start leaves for `doctor` and `logs`. It runs in the background, once Wakeful serves."""

import asyncio
import logging
from contextlib import suppress
from pathlib import Path

from wakeful_cli.doctor.checks.last_good import Snapshot, plugins_of, save_snapshot, snapshot_of
from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.errors import WakefulError
from wakeful_common.home import save_log_place
from wakeful_common.messages import Empty
from wakeful_common.settings import Settings

_log = logging.getLogger(__name__)

_WAITS_S = (2, 2, 4, 8, 15, 30, 60, 120, 300, 600)  # a first start downloads the embedder, and has no model yet


async def record_start(settings: Settings, bus: Bus) -> None:
    try:
        await asyncio.to_thread(save_log_place, settings.home, _log_file())
        for wait_s in _WAITS_S:
            await asyncio.sleep(wait_s)
            if snapshot := await _snapshot_if_healthy(settings, bus):
                await asyncio.to_thread(save_snapshot, settings.home, snapshot)
                return
    except Exception as error:  # a background task that fails ends the service
        _log.warning("This start was not recorded for `wakeful doctor`: %s", error)


async def _snapshot_if_healthy(settings: Settings, bus: Bus) -> Snapshot | None:
    """Providers are not called: an outage of theirs says nothing about this set-up."""
    try:
        await bus.call(messages.KERNEL_HEALTH, Empty())
        memory = await bus.call(messages.MEMORY_HEALTH, Empty())
        roles = await bus.call(messages.LIST_ROLES, Empty())
        plugins = await bus.call(messages.LIST_PLUGINS, Empty())
    except WakefulError:
        return None
    if (
        memory.problem
        or "is loading" in memory.detail
        or not roles["main"]
        or any(model.error or model.last_error for chain in roles.values() for model in chain)
        or any(each.load_failed or each.state in ("starting", "restarting", "failed") for each in plugins)
    ):
        return None
    return await asyncio.to_thread(snapshot_of, settings, roles, plugins_of(plugins))


def _log_file() -> Path | None:
    with suppress(OSError):
        if (target := Path("/proc/self/fd/2").readlink()).is_file() and str(target).isprintable():
            return target
    return None
