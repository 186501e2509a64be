"""Checks the servers that the settings name. It only reads: opening a store as Wakeful does would also set it up."""

import importlib
from http import HTTPStatus
from urllib.parse import unquote, urlsplit

import aiohttp

from wakeful_backup.layouts import LAYOUTS
from wakeful_cli.doctor.checks.files import format_finding
from wakeful_cli.doctor.findings import CHECK_LIMIT_S, Finding, bounded, fault, ok, together, warning
from wakeful_common import store
from wakeful_common.backends import redis_witness
from wakeful_common.errors import UnavailableError
from wakeful_common.settings import Settings, address_of
from wakeful_memory import graph, vectors
from wakeful_memory.stores import server_witness

_CLIENTS = {"nats": "nats", "redis": "redis.asyncio", "neo4j": "neo4j"}
_FIRST_QUERY_LIMIT_S = 20  # a Neo4j that has just started connects at once, and takes long over its first query


def load_clients(settings: Settings) -> list[Finding]:
    """Before any check is timed, since a slow import would look like a slow server."""
    missing = []
    for name, module in _CLIENTS.items():
        try:
            if getattr(settings, f"{name}_url"):
                importlib.import_module(module)
        except ModuleNotFoundError as error:
            cause = f"WAKEFUL_{name.upper()}_URL is set, but the package {error.name} is missing."
            missing.append(fault(f"store {name}", cause, "In a clone, run: pip install '.[servers]'"))
    return missing


async def examine_servers(settings: Settings, missing: list[Finding]) -> list[Finding]:
    checks = [
        bounded(
            f"store {name}",
            check(url, settings),
            f"Start the server at {address_of(url)}, or correct WAKEFUL_{name.upper()}_URL and its password.",
            _FIRST_QUERY_LIMIT_S if name == "neo4j" else CHECK_LIMIT_S,
        )
        for name, check in {"nats": _nats, "redis": _redis, "qdrant": _qdrant, "neo4j": _neo4j}.items()
        if (url := getattr(settings, f"{name}_url")) and all(each.subject != f"store {name}" for each in missing)
    ]
    return missing + await together(checks)


async def _nats(url: str, _: Settings) -> list[Finding]:
    from wakeful_common.bus.server import connect_nats

    async with connect_nats(url):
        return [ok("store nats", f"NATS at {address_of(url)}")]


async def _redis(url: str, settings: Settings) -> list[Finding]:
    from wakeful_common.store.server import peek_state

    subject = "store redis"
    formats, persistence = await peek_state(url, [layout.redis_prefix for layout in LAYOUTS])
    for layout, found in zip(LAYOUTS, formats, strict=True):
        if not found:
            redis_witness(settings, layout).refuse_empty()
    findings = [format_finding(subject, f"Redis at {address_of(url)}", max(formats), store.FORMAT_VERSION)]
    if not persistence.get("aof_enabled"):
        cause = "It keeps no append-only file, so a crash loses accepted messages."
        findings.append(warning(subject, cause, "Start it with `appendonly yes` and `appendfsync always`."))
    elif persistence.get("aof_last_write_status") != "ok":
        findings.append(fault(subject, "It cannot write to its disk.", "Free some space there."))
    return findings


async def _qdrant(url: str, settings: Settings) -> list[Finding]:
    """Over plain HTTP, because its client takes seconds to import."""
    parts, place = urlsplit(url), f"Qdrant at {address_of(url)}"
    collection = f"{parts.scheme}://{address_of(url)}{parts.path.rstrip('/')}/collections/{vectors.COLLECTION}"
    headers = {"api-key": unquote(parts.password)} if parts.password else {}
    async with aiohttp.ClientSession(headers=headers) as session:
        async with session.get(f"{collection}/exists", allow_redirects=False) as response:
            if response.status != HTTPStatus.OK:
                raise UnavailableError(f"{place} answered HTTP {response.status}.")
            if not (await response.json())["result"]["exists"]:
                server_witness(settings, "vectors").refuse_empty()
                return [ok("store qdrant", f"{place}, empty")]
        async with session.get(collection, allow_redirects=False, raise_for_status=True) as response:
            metadata = (await response.json())["result"]["config"].get("metadata") or {}
    known = vectors.FORMAT_VERSION
    return [format_finding("store qdrant", place, metadata.get("format", known), known)]


async def _neo4j(url: str, settings: Settings) -> list[Finding]:
    from wakeful_memory.graph.server import peek_format

    if not (found := await peek_format(url, CHECK_LIMIT_S)):
        server_witness(settings, "graph").refuse_empty()
    return [format_finding("store neo4j", f"Neo4j at {address_of(url)}", found, graph.FORMAT_VERSION)]
