"""Keeps addresses that come from a model or a web page away from the household's own network."""

import asyncio
import ipaddress
from collections.abc import Awaitable, Callable, Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network

from wakeful_sdk._errors import ToolError

_NAT64 = IPv6Network("64:ff9b::/96")
_ROUTED_IPV6 = IPv6Network("2000::/3")


class AddressGuard:
    """Lets through public addresses and those in `allowed`: names, addresses or networks, as in `nas.local`,
    `127.0.0.1:3000`, `[::1]:80` and `192.168.1.0/24`. A malformed entry raises ValueError.

    Ask it at every hop, and connect to an address that it gave: a name may resolve differently the next time.
    `resolver` takes the place of the system's.
    """

    def __init__(
        self, allowed: Iterable[str] = (), *, resolver: Callable[[str], Awaitable[list[str]]] | None = None
    ) -> None:
        self._allowed = [_entry(each.strip()) for each in allowed]
        self._resolver = resolver or _look_up

    async def resolve(self, host: str, port: int) -> list[str]:
        """The host's addresses. Raises `ToolError` if it has none, or if any of them is refused."""
        name = host.strip("[]").rstrip(".").lower()
        try:
            addresses = list(dict.fromkeys(await self._resolver(name)))
        except (OSError, ValueError):
            addresses = []
        if not addresses:
            raise ToolError(f"the host {host[:100]} cannot be found")
        allowed = [place for place, only_port in self._allowed if only_port in (None, port)]
        networks = [place for place in allowed if not isinstance(place, str)]
        for address in map(_unwrapped, addresses):
            if not (name in allowed or _is_public(address) or any(address in each for each in networks)):
                raise ToolError(f"{host[:100]} is a private address, and the owner has not allowed it")
        return addresses


async def _look_up(name: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(name, None)
    return [str(each[4][0]) for each in found]


def _entry(text: str) -> tuple[str | IPv4Network | IPv6Network, int | None]:
    place, _, port = text.rpartition(":")
    if not (port.isdecimal() and (":" not in place or place.endswith("]")) and place):
        place, port = text, ""
    try:
        return ipaddress.ip_network(place.strip("[]"), strict=False), int(port) if port else None
    except ValueError:
        if not place or not all(each.isalnum() or each in "-._" for each in place):
            raise ValueError(f"{text[:100]!r} is not a host, a host with a port, or a network") from None
        return place.rstrip(".").lower(), int(port) if port else None


def _unwrapped(text: str) -> IPv4Address | IPv6Address:
    """An IPv4 address can be spelled as an IPv6 one."""
    address = ipaddress.ip_address(text)
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    return address.is_global and not address.is_multicast and (address.version == 4 or address in _ROUTED_IPV6)
