"""Runs some or all of the services in this process, until it is told to end."""

import asyncio
import errno
import gc
import logging
import resource
import shutil
import signal
import socket
import sys
from collections.abc import Collection, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from pathlib import Path

import uvloop
from msgspec.structs import replace

from wakeful_cli.server.diagnosis import diagnose
from wakeful_cli.server.start_record import record_start
from wakeful_cli.server.telemetry import exporting_spans
from wakeful_common import backends
from wakeful_common.bus import Bus
from wakeful_common.errors import WakefulError
from wakeful_common.home import ensure_encryption_key, ensure_token, prepare_home, save_url
from wakeful_common.limits import MIB
from wakeful_common.messages import DIAGNOSE, Empty, liveness_of
from wakeful_common.settings import Settings
from wakeful_common.tasks import background
from wakeful_common.telemetry.logs import start_logging
from wakeful_common.vault import Vault

_log = logging.getLogger(__name__)

_COLLECT_AFTER_OBJECTS = 20_000  # a search or a long turn makes thousands, which go without the collector
_COLLECT_ALL_EVERY_S = 60
_BEAT_EVERY_S = 2
_DESCRIPTORS = 4096
_NEARLY_FULL_BYTES = 96 * MIB


def run_services(
    settings: Settings, names: Collection[str], host: str, port: int, heartbeat: Path | None = None
) -> None:
    gc.set_threshold(_COLLECT_AFTER_OBJECTS * 50)  # until it serves: nearly all that a start makes lasts
    if heartbeat:
        heartbeat.unlink(missing_ok=True)  # of the last run
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # until the event loop takes it over
    _allow_more_descriptors()
    prepare_home(settings.home)
    if "webui" in names:  # a generated token is kept secret like a configured one
        from wakeful_webui.credentials import require_unguessable

        require_unguessable(token := ensure_token(settings))
        settings = replace(settings, token=token)
    start_logging(settings.secrets())
    # The port comes first: it is the likeliest thing to fail, and no queued message should run before it does.
    listener = _listen(host, port) if "webui" in names else None
    with (
        exporting_spans("wakeful" if len(names) > 1 else f"wakeful-{next(iter(names))}"),
        _full_disk_named(settings.home),
    ):
        uvloop.run(_run(settings, names, listener, host, heartbeat))


async def _run(
    settings: Settings, names: Collection[str], listener: socket.socket | None, host: str, heartbeat: Path | None
) -> None:
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task
    for number in (signal.SIGINT, signal.SIGTERM):
        # A terminal and `make` may both pass on one Ctrl-C, and the second must not cut the clean-up short.
        loop.add_signal_handler(number, lambda: task.cancelling() or task.cancel())
    with suppress(asyncio.CancelledError):
        async with AsyncExitStack() as running:
            bus = await running.enter_async_context(backends.open_bus(settings))
            await _start_services(running, names, settings, bus)
            if listener:
                await _start_webui(running, settings, bus, listener, host)
                await running.enter_async_context(bus.serve(DIAGNOSE, lambda _: diagnose(settings)))
                (await running.enter_async_context(background())).spawn(record_start(settings, bus))
            else:
                _log.info("%s is serving.", ", ".join(names))
            if heartbeat:
                (await running.enter_async_context(background())).spawn(_beat(bus, next(iter(names)), heartbeat))
            gc.freeze()  # what start-up made lasts, so the collector need not walk it again
            gc.set_threshold(_COLLECT_AFTER_OBJECTS)
            while True:  # at that threshold the oldest cycles, such as a reloaded plugin's, would hardly ever go
                await asyncio.sleep(_COLLECT_ALL_EVERY_S)
                gc.collect()


async def _start_services(running: AsyncExitStack, names: Collection[str], settings: Settings, bus: Bus) -> None:
    """Each starts after those that it calls, and ends before them. Only those that are named are imported."""
    enter, vault = running.enter_async_context, Vault(lambda: ensure_encryption_key(settings))
    if "provider-gw" in names:
        from wakeful_gateway.layout import GATEWAY_STORE
        from wakeful_gateway.service import run_gateway

        await enter(
            run_gateway(settings, bus, gateway := await enter(backends.open_store(settings, GATEWAY_STORE)), vault)
        )
    if "memory" in names:
        from wakeful_memory.service import run_memory
        from wakeful_memory.stores import open_memory_stores

        await enter(run_memory(settings, bus, memory := await enter(open_memory_stores(settings))))
    if "kernel" in names:
        from wakeful_kernel.service import run_kernel
        from wakeful_kernel.state.layout import KERNEL_STORE

        await enter(
            run_kernel(settings, bus, journal := await enter(backends.open_store(settings, KERNEL_STORE)), vault)
        )
    if "backups" in names:
        from wakeful_backup.live.assembly import run_backups_beside, run_backups_within

        if "kernel" in names:
            await enter(run_backups_within(settings, bus, vault, journal, gateway, memory))
        else:
            await enter(run_backups_beside(settings, bus, vault))


async def _start_webui(
    running: AsyncExitStack, settings: Settings, bus: Bus, listener: socket.socket, host: str
) -> None:
    from wakeful_webui.credentials import Credentials
    from wakeful_webui.service import run_webui

    credentials = Credentials(ensure_token(settings))
    await running.enter_async_context(run_webui(settings, bus, credentials, listener, host))
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://{f'[{reachable}]' if ':' in reachable else reachable}:{listener.getsockname()[1]}"
    save_url(settings.home, url)
    link = f"{(settings.public_url or url).rstrip('/')}/#code={credentials.issue('link')}"
    print(f"Wakeful is up. Sign in at {link}", flush=True)


async def _beat(bus: Bus, service: str, file: Path) -> None:
    """A health check that costs nothing: starting Python for one would take a second of CPU each time."""

    async def echo(request: Empty) -> Empty:
        return request

    async with bus.serve(subject := liveness_of(service, socket.gethostname()), echo):
        while True:
            with suppress(WakefulError, OSError):
                await bus.call(subject, Empty(), timeout_s=10)
                await asyncio.to_thread(file.touch)
            await asyncio.sleep(_BEAT_EVERY_S)


@contextmanager
def _full_disk_named(home: Path) -> Iterator[None]:
    """Each store fails on one in words of its own, such as "disk I/O error"."""
    try:
        yield
    except (WakefulError, OSError) as error:
        with suppress(OSError):
            if (free_bytes := shutil.disk_usage(home).free) < _NEARLY_FULL_BYTES:
                raise WakefulError(
                    f"{str(error).rstrip('.')}. The disk of {home} is full, with {free_bytes // MIB} MiB free. "
                    "Make room on it, and start again."
                ) from None
        raise


def _allow_more_descriptors() -> None:
    """The usual soft limit, 256 on macOS and 1,024 on Linux, would leave room for few connections."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _DESCRIPTORS)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:  # TypeError is how a name that cannot be encoded is reported
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            raise WakefulError(f"Port {port} is in use. Stop what has it, or choose another with --port.") from None
        raise WakefulError(f"Cannot listen on {host} port {port}: {error}. Check --host and --port.") from None
