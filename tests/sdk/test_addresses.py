"""No connection is made here: the guard only judges what a stub resolver says."""

import pytest

from wakeful_sdk import AddressGuard, ToolError


def guard(*addresses, allowed=()):
    async def resolver(_):
        return list(addresses)

    return AddressGuard(allowed, resolver=resolver)


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.2",
        "0.0.0.0",
        "10.1.2.3",
        "169.254.7.7",
        "100.64.0.1",
        "224.0.0.1",
        "::1",
        "fd00::1",
        "fe80::1%lo",
        "::ffff:127.0.0.1",
        "64:ff9b::a00:1",
        "2002:7f00:1::",
        "::127.0.0.1",
    ],
)
async def test_a_private_address_is_refused_even_among_public_ones(address):
    with pytest.raises(ToolError, match="private address"):
        await guard("8.8.8.8", address).resolve("site.test", 80)


async def test_public_addresses_pass():
    assert await guard("8.8.8.8", "2600::1", "8.8.8.8").resolve("site.test", 80) == ["8.8.8.8", "2600::1"]
    with pytest.raises(ToolError, match="cannot be found"):
        await guard().resolve("site.test", 80)


@pytest.mark.parametrize("entry", ["NAS.test", "nas.test:80", "10.0.0.0/8", "10.1.2.3:80"])
async def test_the_owner_can_allow_a_name_an_address_or_a_network(entry):
    assert await guard("10.1.2.3", allowed=[entry]).resolve("nas.test.", 80) == ["10.1.2.3"]


async def test_an_entry_with_a_port_allows_no_other():
    assert await guard("::1", allowed=["[::1]:80"]).resolve("[::1]", 80) == ["::1"]
    with pytest.raises(ToolError):
        await guard("::1", allowed=["[::1]:80"]).resolve("[::1]", 81)
    with pytest.raises(ValueError, match="is not a host"):
        AddressGuard(["http://nas.test/"])
