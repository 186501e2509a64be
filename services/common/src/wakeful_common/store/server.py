"""The store on Redis. A table is a hash of values and a sorted set of its keys.

A lease is a key that expires, and a counter of its holders. Every commit checks the counter, so a holder that was
paused past its expiry cannot write once another has taken over. Redis expires keys by its wall clock, which may be set
back, so a holder also keeps changing the key's value, and one that is seen to stand still counts as expired.

A commit that timed out may still be on its way, and TCP delivers it once the network is back. So each commit carries
how many its client has given up, and one is refused if a commit with a higher count has come first.
"""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError, RedisError
from redis.exceptions import ConnectionError as RedisConnectionError

from wakeful_common.errors import ConflictError, UnavailableError, require_format
from wakeful_common.settings import address_of
from wakeful_common.store import FORMAT_VERSION, Change, Lease, LeaseLostError, Store
from wakeful_common.tasks import background

_LEASE_MS = 3000
_TIMEOUT_S = 5
_OVERTAKEN = -1

# The shebang makes Redis refuse a script whole when it is out of memory, rather than part-way.
_COMMIT = """#!lua
if ARGV[1] ~= '' and redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
local given_up, highest = tonumber(ARGV[2]), tonumber(redis.call('GET', KEYS[2]) or 0)
if given_up < highest then return -1 end
if given_up > highest then redis.call('SET', KEYS[2], given_up, 'EX', 86400) end
for i = 3, #ARGV, 3 do
  local values, keys, key = KEYS[i / 3 * 2 + 1], KEYS[i / 3 * 2 + 2], ARGV[i + 1]
  if ARGV[i] == 'put' then
    redis.call('HSET', values, key, ARGV[i + 2])
    redis.call('ZADD', keys, 0, key)
  else
    redis.call('HDEL', values, key)
    redis.call('ZREM', keys, key)
  end
end
return 1
"""
_SCAN = """#!lua flags=no-writes
local rows = {}
for _, key in ipairs(redis.call(ARGV[1], KEYS[2], ARGV[2], ARGV[3], 'LIMIT', 0, ARGV[4])) do
  rows[#rows + 1] = {key, redis.call('HGET', KEYS[1], key)}
end
return rows
"""
_ACQUIRE = """
local beat = redis.call('GET', KEYS[2])
if beat and beat ~= ARGV[3] then return {0, beat} end
redis.call('SET', KEYS[2], ARGV[2], 'PX', ARGV[1])
return {redis.call('INCR', KEYS[1]), ''}
"""
_EXTEND = """
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[2], ARGV[3], 'PX', ARGV[2])
return 1
"""


class _RedisStore:
    """A store under one key prefix on a Redis server."""

    def __init__(self, client: Redis, address: str, prefix: str) -> None:
        self._client, self._address, self._prefix = client, address, prefix
        self._given_up, self._given_up_key = 0, f"{prefix}:given-up:{uuid.uuid4().hex}"
        self._commit, self._scan, self._acquire, self._extend = map(
            client.register_script, (_COMMIT, _SCAN, _ACQUIRE, _EXTEND)
        )

    async def check_format(self, if_empty: Callable[[], None] | None, upgrade: bool) -> None:
        if if_empty and not await self._ask(self._client.exists(f"{self._prefix}:format")):
            if_empty()
        found = await self._ask(self._client.set(f"{self._prefix}:format", FORMAT_VERSION, nx=True, get=True))
        require_format(f"The Redis at {self._address}", int(found or FORMAT_VERSION), FORMAT_VERSION)
        if upgrade and found and int(found) < FORMAT_VERSION:
            await self._ask(self._client.set(f"{self._prefix}:format", FORMAT_VERSION))

    async def get(self, table: str, key: str) -> bytes | None:
        value: bytes | None = await self._ask(self._client.hget(self._table_keys(table)[0], key))
        return value

    async def scan(
        self, table: str, *, below: str | None = None, limit: int | None = None, reverse: bool = False
    ) -> list[tuple[str, bytes]]:
        top = "+" if below is None else f"({below}"
        walk = ["ZREVRANGEBYLEX", top, "-"] if reverse else ["ZRANGEBYLEX", "-", top]
        rows = await self._ask(self._scan(self._table_keys(table), [*walk, -1 if limit is None else limit]))
        return [(key.decode(), value) for key, value in rows]

    async def tables(self) -> list[str]:
        start = self._table_keys("")[1]

        async def names() -> set[str]:
            return {key.decode().removeprefix(start) async for key in self._client.scan_iter(f"{start}*", 1000)}

        return sorted(await self._ask(names()))

    async def commit(self, changes: Sequence[Change], lease: Lease | None = None) -> None:
        name = lease.name if lease else ""
        keys, epoch = [self._lease_keys(name)[0], self._given_up_key], lease.epoch if lease else ""
        arguments: list[str | bytes] = []
        for table, key, value in changes:
            keys += self._table_keys(table)
            arguments += ("delete", key, b"") if value is None else ("put", key, value)
        verdict = _OVERTAKEN
        try:
            while verdict == _OVERTAKEN:  # it was sent beside the one that was given up, and is still wanted
                verdict = await self._ask(self._commit(keys, [epoch, self._given_up, *arguments]))
        except BaseException:
            self._given_up += 1
            raise
        if not verdict:
            raise LeaseLostError(name)

    @asynccontextmanager
    async def lease(self, name: str) -> AsyncIterator[Lease]:
        lease = Lease(name, await self._take(name))
        try:
            async with background() as tasks:
                tasks.spawn(self._keep(lease))
                yield lease
        finally:
            with suppress(UnavailableError):
                await self._ask(self._extend(self._lease_keys(name), [lease.epoch, 1, _beat()]))

    async def _take(self, name: str) -> int:
        """A holder that crashed leaves its lease to run out, so this waits that long before calling it a conflict."""
        keys, expired_at = self._lease_keys(name), 0.0
        first_beat: bytes | None = None
        while True:
            stale = [first_beat] if first_beat is not None and time.monotonic() > expired_at else []
            epoch, beat = await self._ask(self._acquire(keys, [_LEASE_MS, _beat(), *stale]))
            if epoch:
                return int(epoch)
            if stale:
                raise ConflictError(f"Another {name} is already using the Redis at {self._address}. Stop it first.")
            if first_beat is None:
                first_beat, expired_at = beat, time.monotonic() + _LEASE_MS / 1000 + 0.5
            await asyncio.sleep(0.1)

    async def _keep(self, lease: Lease) -> None:
        while True:
            await asyncio.sleep(_LEASE_MS / 3000)
            with suppress(UnavailableError):  # an outage is no loss, unless someone else gets in first afterwards
                if not await self._ask(self._extend(self._lease_keys(lease.name), [lease.epoch, _LEASE_MS, _beat()])):
                    raise LeaseLostError(lease.name)

    def _table_keys(self, table: str) -> list[str]:
        return [f"{self._prefix}:values:{table}", f"{self._prefix}:keys:{table}"]

    def _lease_keys(self, name: str) -> list[str]:
        return [f"{self._prefix}:epoch:{name}", f"{self._prefix}:lease:{name}"]

    async def _ask(self, reply: Awaitable[Any]) -> Any:
        task = asyncio.current_task()
        assert task
        cancellations = task.cancelling()
        try:
            result = await reply
        except AuthenticationError:
            raise UnavailableError(f"Redis at {self._address} refuses the password in WAKEFUL_REDIS_URL.") from None
        except (RedisError, OSError) as error:
            raise UnavailableError(f"Redis at {self._address} cannot be used: {error}") from None
        # The client sends under wait_for, which on Python 3.11 drops a cancellation that comes as the send ends.
        if task.cancelling() > cancellations:
            raise asyncio.CancelledError
        return result


def _beat() -> str:
    return uuid.uuid4().hex


@asynccontextmanager
async def open_redis_store(
    url: str, prefix: str = "wakeful", if_empty: Callable[[], None] | None = None, upgrade: bool = False
) -> AsyncIterator[Store]:
    """`if_empty` may raise, to keep an empty store from being set up. `upgrade` is as for SQLite."""
    # One immediate retry replaces a pooled connection that a restart has closed. Commits are idempotent.
    retry = Retry(NoBackoff(), 1, supported_errors=(RedisConnectionError,))
    async with Redis.from_url(url, socket_timeout=_TIMEOUT_S, socket_connect_timeout=_TIMEOUT_S, retry=retry) as client:
        store = _RedisStore(client, address_of(url), prefix)
        await store.check_format(if_empty, upgrade)
        yield store


async def peek_table(url: str, prefix: str, table: str) -> list[tuple[str, bytes]]:
    """Reads a table without setting the store up."""
    async with Redis.from_url(url) as client:
        return [(key.decode(), value) async for key, value in client.hscan_iter(f"{prefix}:values:{table}")]


async def peek_state(url: str, prefixes: Sequence[str]) -> tuple[list[int], dict[str, Any]]:
    """The format of each store, or 0 if it is not set up, and the server's report on its persistence."""
    async with Redis.from_url(url, retry=Retry(NoBackoff(), 0)) as client:
        formats = await client.mget([f"{prefix}:format" for prefix in prefixes])
        return [int(each or 0) for each in formats], await client.info("persistence")
