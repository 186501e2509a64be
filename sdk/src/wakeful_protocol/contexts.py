"""What a tool or a stage handler is given. A handler changes its context in place."""

from typing import Any, ClassVar, Literal

from msgspec import Struct

from wakeful_protocol.types import ChatMessage, Sender, ToolCall, ToolSpec

Stage = Literal[
    "on_input", "pre_action", "post_action", "before_toolcall", "after_toolcall", "before_output", "after_output"
]


class ToolContext(Struct, frozen=True, kw_only=True):
    """Annotate a tool's parameter with this type to learn who is asking. The model does not see that parameter.

    `channel` is the one that the input came by, and `extra` the payload that it was injected with.
    `topic` is the name of the conversation, or None in the main one.
    """

    message_id: str
    sender: Sender
    channel: str | None = None
    extra: dict[str, Any] = {}
    topic: str | None = None


class StageContext(Struct, kw_only=True):
    """What every stage has. The kernel stamps the fields of `ToolContext`, and ignores changes to them."""

    stage: ClassVar[Stage]

    message_id: str
    sender: Sender
    channel: str | None = None
    extra: dict[str, Any] = {}
    topic: str | None = None
    denial: str | None = None

    def deny(self, reason: str) -> None:
        """Around a tool, `reason` becomes its result. Elsewhere the task fails with it. Later handlers do not run."""
        self.denial = reason or "denied"


class _Answerable(StageContext, kw_only=True):
    reply: str | None = None

    def answer(self, text: str) -> None:
        """Reply with `text` instead of asking the model."""
        self.reply = text


class OnInput(_Answerable, kw_only=True):
    """Once per input. `allowed_tools` narrows the sender's tools for this task; None leaves them all."""

    stage: ClassVar[Stage] = "on_input"

    text: str
    allowed_tools: list[str] | None = None


class PreAction(_Answerable, kw_only=True):
    """Before each model request. Changes last for that request alone."""

    stage: ClassVar[Stage] = "pre_action"

    system: str
    messages: list[ChatMessage]
    tools: list[ToolSpec]


class PostAction(StageContext, kw_only=True):
    """After each model reply, before it is stored or acted on."""

    stage: ClassVar[Stage] = "post_action"

    text: str
    tool_calls: list[ToolCall]


class BeforeToolCall(StageContext, kw_only=True):
    """Before a tool runs. The call's `arguments` may be changed."""

    stage: ClassVar[Stage] = "before_toolcall"

    tool_call: ToolCall
    approval_reason: str | None = None

    def require_approval(self, reason: str) -> None:
        """Have the owner approve this call, as for a sensitive tool. They are shown `reason`."""
        self.approval_reason = " ".join(filter(None, [self.approval_reason, reason]))


class AfterToolCall(StageContext, kw_only=True):
    """After a tool has run or failed. `result` is what the model will be told.

    `is_untrusted` says that the tool brings text from outside.
    """

    stage: ClassVar[Stage] = "after_toolcall"

    tool_call: ToolCall
    result: str
    is_untrusted: bool = False


class BeforeOutput(StageContext, kw_only=True):
    """Before the reply is sent."""

    stage: ClassVar[Stage] = "before_output"

    text: str


class AfterOutput(StageContext, kw_only=True):
    """After the reply is sent. Changes have no effect."""

    stage: ClassVar[Stage] = "after_output"

    text: str


CONTEXT_TYPES: dict[Stage, type[StageContext]] = {
    kind.stage: kind
    for kind in (OnInput, PreAction, PostAction, BeforeToolCall, AfterToolCall, BeforeOutput, AfterOutput)
}
