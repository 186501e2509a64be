"""Calls that wait in the kernel for a person's word."""

from typing import Any, Literal

from msgspec import Struct

from wakeful_common.bus import Empty, Endpoint
from wakeful_sdk import Effect, Sender

Answer = Literal["once", "task", "always", "deny"]

# Why a call asks: its effect always does; its recipient is neither typed nor paired; its task has read outside text;
# or only for the approval's `reason`.
Cause = Literal["effect", "stranger", "outside", "reason"]


class Source(Struct, frozen=True):
    """Where outside text came from. `name` is a site's host, a tool's, plugin's or person's name, or a file's path."""

    kind: Literal["site", "tool", "plugin", "file", "attachment", "quote", "memory", "task", "person"]
    name: str = ""


class Coverage(Struct, frozen=True, omit_defaults=True):
    """Which calls of one tool an answer covers.

    They are those with exactly the `arguments`, those to the `destinations`, those to the `sites`, or `any`. It
    covers a task that has read outside text, other than that tool's results, only if `after_outside` says so.
    """

    kind: Literal["arguments", "destinations", "sites", "any"] = "any"
    arguments: dict[str, Any] = {}
    places: list[str] = []  # the destinations or the sites
    after_outside: bool = False


class Approval(Struct):
    id: str
    message_id: str
    user: str | None
    tool: str
    arguments: dict[str, Any]
    reason: str
    expires_at: float
    title: str
    effect: Effect | None
    cause: Cause
    destinations: list[str]
    sources: list[Source]
    approver: str | None  # the guest who is asked, or None for the owner, who may answer any
    task: Coverage | None  # what that answer would cover, or None if it is not on offer
    always: Coverage | None
    others: list[dict[str, Any]]  # the arguments of like calls that wait behind it, which `task` covers too
    question: str  # all of the above, as Markdown


class StandingApproval(Struct, frozen=True):
    """An "always"."""

    id: str
    user: str | None
    group: str | None
    plugin: str
    tool: str
    reason: str
    covers: Coverage = Coverage()
    title: str = ""


class ApprovalList(Struct):
    pending: list[Approval]
    standing: list[StandingApproval]


class ApprovalAnswer(Struct):
    id: str
    answer: Answer
    by: Sender = Sender()


class Revocation(Struct):
    id: str
    by: Sender = Sender()


LIST_APPROVALS = Endpoint("kernel", "approvals.list", Sender, ApprovalList)  # a guest gets only their own
ANSWER_APPROVAL = Endpoint("kernel", "approvals.answer", ApprovalAnswer, Empty)
REVOKE_STANDING = Endpoint("kernel", "approvals.revoke", Revocation, Empty)
