"""Puts a task's turn together from the kernel's long-lived services."""

from collections.abc import Callable
from dataclasses import dataclass

from wakeful_common.settings import Settings
from wakeful_kernel.conversation.context import Conversations
from wakeful_kernel.conversation.media import MediaCache
from wakeful_kernel.conversation.persona import Persona
from wakeful_kernel.conversation.resting import RestingTopics
from wakeful_kernel.extensions.stages import StageHandlers
from wakeful_kernel.household.local_time import LocalTime
from wakeful_kernel.household.outbox import Outbox
from wakeful_kernel.recall.pruning import Pruner
from wakeful_kernel.recall.recaller import Recaller
from wakeful_kernel.scheduling.floor import Floor
from wakeful_kernel.state.frame import Frame
from wakeful_kernel.tools.usage import ToolUsage
from wakeful_kernel.turn.dispatch import Dispatcher
from wakeful_kernel.turn.gateway import Gateway
from wakeful_kernel.turn.history import ClientHistory, History, StoredHistory
from wakeful_kernel.turn.model_call import ModelCaller
from wakeful_kernel.turn.outage import Outage
from wakeful_kernel.turn.pictures import PictureLoader
from wakeful_kernel.turn.policy import Policy
from wakeful_kernel.turn.turn import Turn


@dataclass(frozen=True)
class TurnFactory:
    """Hands each piece of a turn the services that it uses."""

    handlers: StageHandlers
    conversations: Conversations
    resting: RestingTopics
    pruner: Pruner
    gateway: Gateway
    outage: Outage
    outbox: Outbox
    media: MediaCache
    tool_usage: ToolUsage
    persona: Persona
    local_time: LocalTime
    settings: Settings
    new_id: Callable[[], str]
    new_recaller: Callable[[Frame, str], Recaller]
    new_dispatcher: Callable[[Frame, str, Floor, Policy], Dispatcher]

    def turn(self, frame: Frame, conversation: str, scope: str, floor: Floor, policy: Policy) -> Turn:
        item = frame.input
        history: History = (
            ClientHistory(item.throwaway)
            if item.throwaway
            else StoredHistory(self.conversations, self.resting, self.pruner, conversation, frame, policy)
        )
        pictures, most_used = PictureLoader(self.media, item), self.tool_usage.most_used
        model = ModelCaller(
            self.gateway, self.outage, self.outbox, self.settings, frame, floor, policy, history, pictures, most_used
        )
        stages, now = self.handlers.stages_of(item), self.local_time.now()
        recaller, dispatcher = self.new_recaller(frame, scope), self.new_dispatcher(frame, conversation, floor, policy)
        return Turn(frame, floor, policy, stages, history, recaller, model, dispatcher, self.persona, now, self.new_id)
