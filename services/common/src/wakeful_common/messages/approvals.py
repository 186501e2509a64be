"""Calls that wait in the kernel for the owner's word."""

from typing import Any, Literal

from msgspec import Struct

from wakeful_common.bus import Empty, Endpoint


class Approval(Struct):
    id: str
    message_id: str
    user: str | None
    tool: str
    arguments: dict[str, Any]
    reason: str
    expires_at: float


class StandingApproval(Struct, frozen=True):
    """An "always"."""

    id: str
    user: str | None
    group: str | None
    plugin: str
    tool: str
    reason: str


class ApprovalList(Struct):
    pending: list[Approval]
    standing: list[StandingApproval]


class ApprovalAnswer(Struct):
    id: str
    answer: Literal["once", "always", "deny"]


LIST_APPROVALS = Endpoint("kernel", "approvals.list", Empty, ApprovalList)
ANSWER_APPROVAL = Endpoint("kernel", "approvals.answer", ApprovalAnswer, Empty)
REVOKE_STANDING = Endpoint("kernel", "approvals.revoke", str, Empty)
