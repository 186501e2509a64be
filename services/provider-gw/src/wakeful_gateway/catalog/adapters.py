"""The adapters that there are: the bundled ones, and those dropped into the folder, which win."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import NoneType
from urllib.parse import urlsplit

from wakeful_common.errors import WakefulError
from wakeful_common.settings import PROVIDER_NAME, Settings
from wakeful_common.tasks import Background
from wakeful_common.watching.following import follow
from wakeful_gateway.call.routing import AnyRoute, RouteSpec, route_for
from wakeful_gateway.isolation.remote import AdapterProcess, RemoteRoute
from wakeful_gateway.isolation.wire import Job, WorkerSetup
from wakeful_gateway.scripting.adapter import Adapter, bundled_sources
from wakeful_sdk import decode_utf8

_log = logging.getLogger(__name__)

SCRIPT_LIMIT_BYTES = 1024 * 1024
_SCAN_EVERY_S = 0.5

OPENAI_RESPONSES = 'return require("responses")({ base_url = require("openai").base_url })'

_Stamps = dict[str, tuple[int, int]]


class AdapterRegistry:
    """Holds the adapters by name, and reloads those in the folder when they change."""

    def __init__(self, settings: Settings, tasks: Background) -> None:
        self._folder, self._silence_limit_s, self._tasks = settings.home / "adapters", settings.model_timeout_s, tasks
        self.bundled = bundled_sources()
        self._openai_api, self._loaded = settings.openai_api, cache(Adapter)
        self.dropped: dict[str, AdapterProcess] = {}
        self.faults: dict[str, str] = {}
        self._stamps: _Stamps = {}

    def __contains__(self, name: str) -> bool:
        return name in self.dropped or name in self.bundled

    async def route(self, adapter: str, spec: RouteSpec, secrets: Callable[[], list[str]]) -> AnyRoute:
        """Raises WakefulError if its settings cannot work."""
        if (process := self.dropped.get(adapter)) is None:
            is_responses = adapter == "openai" and self._speaks_responses(spec)
            source = OPENAI_RESPONSES if is_responses else self.bundled[adapter]
            return route_for(spec, self._loaded(f"{adapter}.lua", source), secrets)
        await process.do(Job(0, "check", spec), NoneType)
        return RemoteRoute(process, spec, secrets)

    def _speaks_responses(self, spec: RouteSpec) -> bool:
        if self._openai_api and spec.provider == "openai":
            return self._openai_api == "responses"
        with suppress(ValueError):  # the route says what is wrong with the address
            host = urlsplit(spec.settings.base_url or "//api.openai.com").hostname
            return f".{host}".endswith(".api.openai.com")  # its regions have hosts of their own
        return False

    async def watch(self) -> None:
        await follow([self._folder], self.scan, _SCAN_EVERY_S)

    async def scan(self) -> None:
        stamps, before = await asyncio.to_thread(_stamps_in, self._folder), self._stamps
        self._stamps = stamps
        for file in before.keys() - stamps.keys():
            self.dropped.pop(_name_of(file), None)
            self.faults.pop(_name_of(file), None)
        await asyncio.gather(*(self._load(file) for file, stamp in stamps.items() if stamp != before.get(file)))

    async def _load(self, file: str) -> None:
        """If it fails, what had the name before goes on serving."""
        name = _name_of(file)
        try:
            if not PROVIDER_NAME.fullmatch(name):
                raise WakefulError(f"rename {file}: a provider's name is ASCII letters, digits, _ or -")
            source = await asyncio.to_thread(_read, self._folder / file)
            process = AdapterProcess(WorkerSetup(file, source, self._silence_limit_s), self._tasks)
            await process.do(Job(0, "check"), NoneType)
        except WakefulError as error:
            self.faults[name] = str(error)
            _log.warning("An adapter did not load: %s.", error)
        else:
            self.dropped[name] = process
            self.faults.pop(name, None)
            _log.info("The adapter %s is loaded.", file)


def _name_of(file: str) -> str:
    return file.removesuffix(".lua").lower()


def _stamps_in(folder: Path) -> _Stamps:
    stamps = {}
    with suppress(OSError):
        for path in folder.iterdir():
            if path.suffix == ".lua" and path.name.isprintable() and not path.name.startswith(("_", ".")):
                with suppress(OSError):
                    stamps[path.name] = (status := path.stat()).st_ctime_ns, status.st_size
    return stamps


def _read(path: Path) -> str:
    try:
        if not path.is_file() or path.stat().st_size > SCRIPT_LIMIT_BYTES:
            raise ValueError(f"it must be a file of at most {SCRIPT_LIMIT_BYTES:,} bytes")
        return decode_utf8(path.read_bytes())
    except (OSError, ValueError) as error:
        raise WakefulError(f"{path.name} cannot be read: {error}") from None
