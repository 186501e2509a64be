"""Tools for groups."""

import html
from typing import Annotated

from msgspec import Meta

from wakeful_sdk import Plugin, ToolContext

from .access import Access, Number, listing, outside, picked
from .actions import Json

_GROUP = ("group_id", "group_name", "member_count")


def offer_looking(plugin: Plugin, access: Access) -> None:
    @plugin.tool(title="List QQ groups", read_only=True, effect="reads", untrusted=True)
    async def qq_groups(context: ToolContext, search: str = "") -> Json:
        """List the QQ groups that the account is in."""
        return listing(await access.as_owner(context).call("get_group_list"), search, *_GROUP)

    @plugin.tool(title="Look up a QQ group", guests=True, read_only=True, effect="reads", untrusted=True)
    async def qq_group_info(context: ToolContext, group: Number | None = None) -> Json:
        """The name and size of a QQ group: by default, the one that this was said in."""
        actions, group = access.in_group(context, group)
        return picked(await actions.call("get_group_info", group_id=group), *_GROUP, "max_member_count")

    @plugin.tool(title="List a QQ group's members", guests=True, read_only=True, effect="reads")
    async def qq_group_members(context: ToolContext, group: Number | None = None, search: str = "") -> str:
        """List the members and admins of a QQ group (by default this one), or search by name, number or role."""
        actions, group = access.in_group(context, group)
        members = await actions.call("get_group_member_list", group_id=group)
        return outside(listing(members, search, "user_id", "nickname", "card", "role", "title"))

    @plugin.tool(title="Read a QQ group's notices", guests=True, read_only=True, effect="reads")
    async def qq_group_notices(context: ToolContext, group: Number | None = None) -> str:
        """Read the notices (announcements) of a QQ group: by default, this one."""
        actions, group = access.in_group(context, group)
        notices = [
            picked(each, "sender_id", "publish_time") | {"text": html.unescape(each["message"]["text"])[:2000]}
            for each in (await actions.call("_get_group_notice", group_id=group))[:10]
        ]
        return outside(notices)


def offer_managing(plugin: Plugin, access: Access) -> None:
    @plugin.tool(title="Post a notice in a QQ group", effect="sends", destinations=["group"])
    async def qq_post_notice(
        context: ToolContext, group: Number, text: Annotated[str, Meta(min_length=1, max_length=2000)]
    ) -> str:
        """Post a notice (announcement) to all members of a QQ group."""
        await access.as_owner(context).call("_send_group_notice", group_id=group, content=text, confirm_required=0)
        return "Posted."

    @plugin.tool(title="Mute or unmute a member of a QQ group", effect="destroys", destinations=["group", "user"])
    async def qq_mute(
        context: ToolContext, group: Number, user: Number, minutes: Annotated[int, Meta(ge=0, le=30 * 24 * 60)]
    ) -> str:
        """Mute (ban from speaking) a member of a QQ group. 0 minutes unmutes them."""
        await access.as_owner(context).call("set_group_ban", group_id=group, user_id=user, duration=60 * minutes)
        return "Muted." if minutes else "Unmuted."

    @plugin.tool(title="Mute or unmute a whole QQ group", effect="destroys", destinations=["group"])
    async def qq_mute_all(context: ToolContext, group: Number, muted: bool) -> str:
        """Mute or unmute a whole QQ group, but for its admins."""
        await access.as_owner(context).call("set_group_whole_ban", group_id=group, enable=muted)
        return "Muted." if muted else "Unmuted."

    @plugin.tool(title="Remove a member from a QQ group", effect="destroys", destinations=["group", "user"])
    async def qq_kick(context: ToolContext, group: Number, user: Number, block: bool = False) -> str:
        """Kick (remove) a member from a QQ group. With `block`, they cannot ask to join again."""
        await access.as_owner(context).call("set_group_kick", group_id=group, user_id=user, reject_add_request=block)
        return "QQ was asked to remove them. NapCat does not say whether it did, which takes an admin's rights."

    @plugin.tool(title="Change a member's name in a QQ group", effect="sends", destinations=["group", "user"])
    async def qq_set_card(
        context: ToolContext, group: Number, user: Number, card: Annotated[str, Meta(max_length=60)]
    ) -> str:
        """Set a member's card, which is their nickname in a QQ group. An empty one clears it."""
        await access.as_owner(context).call("set_group_card", group_id=group, user_id=user, card=card)
        return "Set."

    @plugin.tool(title="Leave a QQ group", effect="destroys", destinations=["group"])
    async def qq_leave_group(context: ToolContext, group: Number) -> str:
        """Leave (quit) a QQ group."""
        await access.as_owner(context).call("set_group_leave", group_id=group)
        return "QQ was asked to leave it."
