"""How kinds of turn differ: an agent's own does the whole job, and triage's glances at an input meanwhile."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from wakeful_common.errors import WakefulError
from wakeful_common.messages import Role
from wakeful_kernel.conversation import prompt
from wakeful_kernel.extensions.registry import Reach
from wakeful_kernel.state.frame import Frame
from wakeful_sdk import ChatMessage, ToolSpec


class DeferralError(WakefulError):
    """Triage cannot finish this input."""


@dataclass(frozen=True)
class Policy:
    """What an agent's own turn may do, and what it knows of its conversation's other work."""

    reach: Reach
    instructions: str
    unfinished_work: Callable[[], list[Frame]]  # the other tasks of this conversation that have started
    held_up_work: Callable[[], list[Frame]]  # the inputs that wait behind this task
    take_steers: Callable[[], Awaitable[bool]]  # adds the inputs that wait to join it, and says if there were any
    role: Role = "main"
    extra_tools: tuple[ToolSpec, ...] = ()
    may_prune: bool = True

    def allow_delay(self, reason: str) -> None:
        """Called before the turn waits for a person or a model, or pauses at its round limit."""

    def accept(self, answer: ChatMessage, may_call: Callable[[str], bool]) -> None:
        """Called with each of the model's answers."""


@dataclass(frozen=True)
class TriagePolicy(Policy):
    """Gives the input back rather than be slow, and leaves the context as it is."""

    role: Role = "triage"
    extra_tools: tuple[ToolSpec, ...] = (prompt.DEFER,)
    may_prune: bool = False

    def allow_delay(self, reason: str) -> None:
        raise DeferralError(reason)

    def accept(self, answer: ChatMessage, may_call: Callable[[str], bool]) -> None:
        for call in answer.tool_calls:
            if call.name == prompt.DEFER.name or not may_call(call.name):
                raise DeferralError(f"the model called {call.name}")
