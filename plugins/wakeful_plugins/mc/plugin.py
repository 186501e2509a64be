"""The channel and the tools, which share one session. The tools act through bridge/actions.js and senses.js."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from wakeful_sdk import Plugin, ToolOptions
from wakeful_sdk.chat import Chat, ChatSettings

from .channel import Minecraft
from .runtime import find_runtime
from .session import GameSession
from .settings import Settings

_ACTION_S = 120
_SLACK_S = 15

Coordinate = Annotated[int, Meta(ge=-30_000_000, le=30_000_000)]
Name = Annotated[str, Meta(min_length=1, max_length=64)]
Count = Annotated[int, Meta(ge=1, le=2304)]
Seconds = Annotated[int, Meta(ge=1, le=600)]

plugin = Plugin("mc")
settings = plugin.settings(Settings)
session = GameSession(plugin, settings, find_runtime(settings, plugin.data_dir))
chat: Chat = Chat(plugin, lambda: Minecraft(chat, session, settings), ChatSettings(groups=settings.groups))

_SENSE = ToolOptions(guests=settings.guests_play, read_only=True)
_ACTION = ToolOptions(guests=settings.guests_play, timeout_s=600 + 2 * _SLACK_S)


@plugin.tool(title="Join the Minecraft server", effect="shapes", timeout_s=60, untrusted=True)
async def mc_connect() -> dict[str, object]:
    """Join the Minecraft server, and stay logged in from now on, also after restarts."""
    await session.connect()
    return await session.status()


@plugin.tool(title="Leave the Minecraft server", effect="shapes")
async def mc_disconnect() -> str:
    """Leave the Minecraft server, and stay logged out until mc_connect."""
    await session.disconnect()
    return "Logged out."


@plugin.tool(title="Check on the Minecraft bot", read_only=True, untrusted=True)
async def mc_status() -> dict[str, object]:
    """Whether the Minecraft bot is connected, and its position, health, hunger, action and the players online."""
    return await session.status()


@plugin.tool(**_SENSE | {"title": "Look around in Minecraft", "untrusted": True})  # for players' names
async def mc_look_around(radius: Annotated[int, Meta(ge=1, le=16)] = 8) -> Any:
    """See the Minecraft world around the bot: the nearest block of each kind, and players, mobs and items."""
    return await session.request("look_around", radius=radius)


@plugin.tool(**_SENSE | {"title": "List the Minecraft bot's items"})
async def mc_inventory() -> Any:
    """List the items that the Minecraft bot carries, holds and wears."""
    return await session.request("inventory")


@plugin.tool(**_ACTION | {"title": "Walk in Minecraft", "effect": "undoable"})
async def mc_move(x: Coordinate, y: Coordinate, z: Coordinate, within: Annotated[int, Meta(ge=0, le=32)] = 1) -> Any:
    """Walk to a place in Minecraft, to `within` that many blocks. It breaks and places nothing on the way."""
    return await session.request("move", _ACTION_S, x=x, y=y, z=z, within=within)


@plugin.tool(**_ACTION | {"title": "Follow a player in Minecraft", "effect": "undoable"})
async def mc_follow(player: Name, seconds: Seconds = 30) -> Any:
    """Go to a Minecraft player who is in sight, and follow them for some seconds."""
    return await session.request("follow", seconds + _SLACK_S, player=player, seconds=seconds)


@plugin.tool(**_ACTION | {"title": "Mine a block in Minecraft", "effect": "sends"})
async def mc_dig(x: Coordinate, y: Coordinate, z: Coordinate) -> Any:
    """Walk to a Minecraft block and mine it, with the best tool carried. Walk over its drop to collect that."""
    return await session.request("dig", _ACTION_S, x=x, y=y, z=z)


@plugin.tool(**_ACTION | {"title": "Place a block in Minecraft", "effect": "sends"})
async def mc_place(item: Name, x: Coordinate, y: Coordinate, z: Coordinate) -> Any:
    """Build in Minecraft: put a carried block, such as oak_planks, in an empty spot next to a solid block."""
    return await session.request("place", _ACTION_S, item=item, x=x, y=y, z=z)


@plugin.tool(**_ACTION | {"title": "Craft an item in Minecraft", "effect": "undoable"})
async def mc_craft(item: Name, count: Annotated[int, Meta(ge=1, le=64)] = 1) -> Any:
    """Craft at least `count` of a Minecraft item, such as stick, at a nearby crafting table if it takes one."""
    return await session.request("craft", _ACTION_S, item=item, count=count)


@plugin.tool(**_ACTION | {"title": "Attack in Minecraft", "effect": "sends"})
async def mc_attack(target: Name, seconds: Seconds = 30) -> Any:
    """Fight in Minecraft: chase and hit a player by name, or the nearest mob of a kind, such as zombie."""
    return await session.request("attack", seconds + _SLACK_S, target=target, seconds=seconds)


@plugin.tool(**_ACTION | {"title": "Hold or wear an item in Minecraft", "effect": "undoable"})
async def mc_equip(item: Name, slot: Literal["hand", "off-hand", "head", "torso", "legs", "feet"] = "hand") -> Any:
    """Hold a Minecraft tool or weapon, or wear armour."""
    return await session.request("equip", item=item, slot=slot)


@plugin.tool(**_ACTION | {"title": "Eat in Minecraft", "effect": "undoable"})
async def mc_eat(item: Name | None = None) -> Any:
    """Eat or drink in Minecraft. By default it is the most filling harmless food carried."""
    return await session.request("eat", item=item)


@plugin.tool(
    **_ACTION | {"title": "Drop or give away items in Minecraft", "effect": "sends", "destinations": ["player"]}
)
async def mc_toss(item: Name, count: Count = 1, player: Name | None = None) -> Any:
    """Drop Minecraft items. With `player`, walk up and give them to that player."""
    return await session.request("toss", _ACTION_S, item=item, count=count, player=player)
