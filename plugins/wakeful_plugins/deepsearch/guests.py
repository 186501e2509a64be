"""Where a guest's reading may go."""

import socket
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

from wakeful_sdk import AddressGuard, ToolError


class GuestsGuard(AddressGuard):
    """Also refuses the public addresses of this machine and its neighbours. With IPv6, every device at home has one."""

    async def resolve(self, host: str, port: int) -> list[str]:
        addresses, networks = await super().resolve(host, port), own_networks()
        for address in map(ip_address, addresses):
            if any((getattr(address, "ipv4_mapped", None) or address) in network for network in networks):
                raise ToolError(f"{host[:100]} is on this computer's own network, which a guest cannot read")
        return addresses


def own_networks() -> list[IPv4Network | IPv6Network]:
    import psutil  # too slow to import on Wakeful's start-up path

    addresses = [each for interface in psutil.net_if_addrs().values() for each in interface]
    return [
        ip_network((each.address.partition("%")[0], 64 if each.family == socket.AF_INET6 else 32), strict=False)
        for each in addresses
        if each.family in (socket.AF_INET, socket.AF_INET6)
    ]
