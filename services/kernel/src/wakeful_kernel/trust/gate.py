"""Puts together the question that a call needs, from the decision, handlers' reasons and the secrets that it wants."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from wakeful_common.masking import MASK, Secret
from wakeful_kernel.extensions.registry import KERNEL, Tool
from wakeful_kernel.household.secret_filter import SecretFilter, holds_mask
from wakeful_kernel.state.frame import Asked, Frame
from wakeful_kernel.trust.addresses import texts_in
from wakeful_kernel.trust.approvals import Approvals
from wakeful_kernel.trust.decision import cause_to_ask
from wakeful_kernel.trust.places import PlaceFinder
from wakeful_sdk import ToolCall

_MASK_WARNING = f"The arguments hold {MASK} in place of a hidden value, so this call could overwrite the real one."
_BATCH_LIMIT, _BATCH_LIMIT_CHARS = 20, 6000


@dataclass(frozen=True)
class Gate:
    """Tells the dispatcher what to ask before a call may run."""

    finder: PlaceFinder
    approvals: Approvals
    secrets: SecretFilter
    clock: Callable[[], float]
    new_id: Callable[[], str]

    async def question(self, frame: Frame, tool: Tool, call: ToolCall, reason: str | None) -> Asked | None:
        """None if it may run. Raises NotFoundError for the placeholder of a secret that is not held."""
        sender, is_plugins = frame.input.sender, tool.plugin != KERNEL
        # The kernel's own tools hand their text to models and stores, so for them a placeholder stays one.
        secrets = self.secrets.wanted_by(sender, call.arguments) if is_plugins else {}
        is_masked = is_plugins and not tool.offer.read_only and holds_mask(call.arguments)
        reasons = [*[_disclosure(tool, secrets)] * bool(secrets), *[_MASK_WARNING] * is_masked]
        reasons += [] if reason is None else [reason]
        effect, sources = tool.offer.effect_of(call.arguments), frame.sources_behind(call.id)
        places = await self.finder.places(frame, tool, call, effect)
        if (cause := cause_to_ask(effect, bool(sources), places)) is None and not reasons:
            return None
        asked = Asked(
            approval_id=self.new_id()[:8],
            plugin=tool.plugin,
            call=call,
            reason=" ".join(filter(None, reasons)),
            expires_at=self.clock() + self.approvals.timeout_s,
            secrets=list(secrets),
            title=tool.offer.title or re.split(r"(?<=\w)[.:]\s|\n", tool.offer.description)[0][:100] or tool.name,
            effect=effect,
            cause=cause or "reason",
            destinations=sorted(places.destinations | places.addresses if effect == "fetches" else places.destinations),
            sources=sources,
            approver=_guest_behind(frame) if cause == "outside" and not reasons else None,
            others=[] if secrets else _like_calls(frame, call),
        )
        return None if self.approvals.is_covered(frame, asked, tool.offer.sensitive) else asked


def _guest_behind(frame: Frame) -> str | None:
    """They could have had the call made by asking, so they can best tell whether they did. A program cannot answer."""
    return None if any(each.kind == "plugin" for each in frame.input.sources) else frame.input.sender.user


def _like_calls(frame: Frame, call: ToolCall) -> list[dict[str, object]]:
    """The arguments of the calls to that tool which wait behind it, as far as one question can show them."""
    waiting = [each for each in frame.unanswered_calls if each.name == call.name]
    behind = waiting[[each.id for each in waiting].index(call.id) + 1 :][:_BATCH_LIMIT]
    room = _BATCH_LIMIT_CHARS
    return [each.arguments for each in behind if (room := room - sum(map(len, texts_in(each.arguments)))) >= 0]


def _disclosure(tool: Tool, secrets: dict[str, Secret]) -> str:
    named = " and ".join(f"the {secret.kind.replace('-', ' ')} behind {each}" for each, secret in secrets.items())
    return f"The tool {tool.name}, of the plugin {tool.plugin}, would get {named}."
