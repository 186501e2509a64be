"""Tools for friends, and for requests to become one or to join a group."""

from typing import Literal

from wakeful_sdk import Plugin, ToolContext, ToolError

from .access import Access, Number, listing, picked
from .actions import Json
from .friend_requests import FriendRequests


def offer(plugin: Plugin, access: Access, requests: FriendRequests) -> None:
    @plugin.tool(title="List QQ friends", read_only=True, effect="reads", untrusted=True)
    async def qq_friends(context: ToolContext, search: str = "") -> Json:
        """List the QQ account's friends (contacts), or search them by name or number."""
        return listing(await access.as_owner(context).call("get_friend_list"), search, "user_id", "nickname", "remark")

    @plugin.tool(title="Delete a QQ friend", effect="destroys", destinations=["user"])
    async def qq_delete_friend(context: ToolContext, user: Number) -> str:
        """Delete a QQ friend."""
        outcome = await access.as_owner(context).call("delete_friend", user_id=user)
        if isinstance(outcome, dict) and outcome.get("valid") is False:
            raise ToolError(f"{user} is not a friend")
        return "Deleted."

    @plugin.tool(title="List QQ requests", read_only=True, effect="reads", untrusted=True)
    async def qq_requests(context: ToolContext) -> list[Json]:
        """List pending QQ friend requests, requests to join a group, and invitations to groups."""
        notices = await access.as_owner(context).call("get_group_system_msg")
        return requests.all() + [
            {"kind": kind, "flag": str(each["request_id"]), "user": each.get("invitor_uin")}  # also of one who asks
            | picked(each, "requester_nick", "group_id", "group_name", "message")
            for kind, name in (("join", "join_requests"), ("invitation", "invited_requests"))
            for each in notices.get(name) or ()
            if not each.get("checked")
        ]

    @plugin.tool(title="Answer a QQ friend or group request", effect="destroys")
    async def qq_answer_request(
        context: ToolContext, kind: Literal["friend", "join", "invitation"], flag: str, accept: bool
    ) -> str:
        """Accept or reject a QQ friend request, join request or group invitation that qq_requests lists."""
        actions = access.as_owner(context)
        if kind == "friend":
            await actions.call("set_friend_add_request", flag=flag, approve=accept)
            requests.remove(flag)
        else:
            sub_type = "add" if kind == "join" else "invite"
            await actions.call("set_group_add_request", flag=flag, sub_type=sub_type, approve=accept)
        return "Accepted." if accept else "Rejected."
