"""Slash commands, the same on every channel. They bypass every queue and handler."""

import asyncio
from dataclasses import dataclass
from typing import NamedTuple

from wakeful_common.bus import Bus
from wakeful_common.errors import ForbiddenError, InvalidError
from wakeful_common.messages import Answer, ApprovalAnswer, StopRequest
from wakeful_kernel.agents.agents import Agents
from wakeful_kernel.agents.task import Task, lane_name
from wakeful_kernel.api import model_commands
from wakeful_kernel.extensions.registry import PluginError, Registry
from wakeful_kernel.memory.commands import MemoryCommands
from wakeful_kernel.state.frame import Input
from wakeful_kernel.trust.approvals import Approvals
from wakeful_kernel.trust.questions import CHAT_LIMIT_CHARS
from wakeful_kernel.workspace.undo import Undo
from wakeful_protocol.offers import CommandOffer
from wakeful_protocol.rules import BUILT_IN_COMMANDS, COMMAND
from wakeful_protocol.wire import RUN_COMMAND, CommandRequest
from wakeful_sdk import Sender

_PLUGIN_TIMEOUT_S = 8  # the sender's request is open meanwhile, and is given 10

_HELP = """\
/stop: stop your running task. /stop all: and all that wait
/status: what is running and waiting
/steer TEXT: add this to your running task
/interrupt TEXT: serve this now, then carry on
/compact: move older exchanges to memory. /compact TOPIC keeps those about it
/undo: take back the changes to files of your last task that made any
/new: move this conversation to memory, and start afresh
/approve ID, /approve ID task, /always ID, /deny ID: answer a request for approval
/help: this list"""
_OWNERS_HELP = """
/model: which model answers. /model PROVIDER/MODEL switches, /model reset goes back, /model PROVIDER lists
/usage: tokens and cost"""

_ANSWERS: dict[str, Answer] = {"approve": "once", "approve task": "task", "always": "always", "deny": "deny"}
_LISTED_TASKS = 10
_QUOTED_CHARS = 60


class Command(NamedTuple):
    name: str
    argument: str


@dataclass(frozen=True)
class Commands:
    """Answers the built-in commands, and passes the others to their plugins."""

    agents: Agents
    memory: MemoryCommands
    approvals: Approvals
    undo: Undo
    registry: Registry
    bus: Bus

    def parse(self, text: str) -> Command | None:
        """Other text that starts with a slash, such as a path, is an ordinary message."""
        match = COMMAND.match(text)
        if match and ((name := match[1].lower()) in BUILT_IN_COMMANDS or self.registry.find(CommandOffer, name)):
            return Command(name, text[match.end() :].strip())
        return None

    async def reply_to(self, command: Command, item: Input) -> str:
        match command.name:
            case "stop" if command.argument.lower() not in ("", "all"):
                raise InvalidError("Nothing was stopped. Send /stop by itself, or /stop all.")
            case "stop":
                return await self._stop(item, is_for_all=bool(command.argument))
            case "status":
                return await self._status(item)
            case "approve" | "always" | "deny":
                return await self._answer(command, item)
            case "steer" | "interrupt":
                raise InvalidError(f"Say what to add: /{command.name} TEXT")
            case "model" | "usage" if not item.sender.is_owner:
                raise ForbiddenError(f"/{command.name} is the owner's.")
            case "model":
                return await model_commands.model(self.bus, command.argument[:2000])
            case "usage":
                return await model_commands.usage(self.bus)
        return await self._reply_to_other(command, item)

    async def _reply_to_other(self, command: Command, item: Input) -> str:
        conversation = lane_name(self.agents.residents.get(item.resident or ""), item)
        match command.name:
            case "compact":
                return await self.memory.compact(conversation, command.argument, item.context)
            case "new" if command.argument:
                raise InvalidError("Nothing was changed. Send /new by itself.")
            case "new":
                return await self.memory.start_afresh(conversation)
            case "undo":
                return await self.undo.command(command.argument, item)
            case "help":
                return await self.help(item.sender)
        return await self._ask_plugin(command, item)

    async def help(self, sender: Sender) -> str:
        offers = [each.offer for each in self.registry.all(CommandOffer) if sender.is_owner or each.offer.guests]
        added = "".join(f"\n/{offer.name}: {offer.description}".removesuffix(": ") for offer in offers)
        return _HELP + _OWNERS_HELP * sender.is_owner + added

    async def _ask_plugin(self, command: Command, item: Input) -> str:
        entry = self.registry.find(CommandOffer, command.name)
        if entry is None or not (item.sender.is_owner or entry.offer.guests):
            raise ForbiddenError(f"/{command.name} is not open to you.")
        request = CommandRequest(command.name, command.argument, item.context)
        try:
            async with asyncio.timeout(_PLUGIN_TIMEOUT_S):
                return await entry.callee.call(RUN_COMMAND, request, str, item.context) or "Done."
        except TimeoutError:
            raise PluginError(f"/{command.name} took over {_PLUGIN_TIMEOUT_S} s, and was ended.") from None

    async def _answer(self, command: Command, item: Input) -> str:
        approval_id, *rest = command.argument.lower()[:64].split() or [""]
        # Never "the latest": another may have come since they looked.
        if not approval_id or (answer := _ANSWERS.get(" ".join([command.name, *rest]))) is None:
            raise InvalidError(f"Give the id alone, as in /{command.name} 1a2b3c4d. /status lists what waits.")
        unshown = [each.id for each in self.approvals.pending(item.sender) if len(each.question) > CHAT_LIMIT_CHARS]
        if item.origin and answer != "deny" and approval_id in unshown:
            raise ForbiddenError("That is too long to show here, so it can be approved only on Wakeful's chat page.")
        await self.approvals.answer(ApprovalAnswer(approval_id, answer, item.sender))
        return "Denied." if command.name == "deny" else "Approved."

    async def _stop(self, item: Input, is_for_all: bool) -> str:
        jobs = [task for task in self.agents.tasks.values() if task.frame.input.parent and task.sender == item.sender]
        count = len(await self.agents.stop(StopRequest(item.sender, all=is_for_all, topic=item.topic), item.origin))
        said = f"Stopped {count} task{'s' * (count != 1)}." if count else "Nothing was running."
        return "\n".join([said, *map(_line_about, jobs[:_LISTED_TASKS])])  # which the chat shows nowhere else

    async def _status(self, item: Input) -> str:
        """Words only from the asker's own conversation."""
        tasks = self.agents.tasks.values()
        own = [task for task in tasks if task.sender == item.sender]
        lines = [_line_about(task) for task in own[:_LISTED_TASKS]]
        if len(own) > _LISTED_TASKS:
            lines.append(f"…and {len(own) - _LISTED_TASKS} more of yours")
        if others := len(tasks) - len(own):
            lines.append(f"Open in other conversations: {others}")
        for approval in [] if item.sender.group else self.approvals.pending(item.sender)[:_LISTED_TASKS]:
            if item.origin:  # as a question of its own, which a channel shows literally and with buttons
                await self.approvals.put_to(approval, item.sender, [item.origin])
            lines.append(f"To approve: {approval.tool}" if item.origin else approval.question)
        return "\n".join(lines) or "Idle."


def _line_about(task: Task) -> str:
    status = "waiting for approval" if task.frame.is_parked else task.state.status
    where = f" at {task.resident.name}" if task.resident else ""
    where += f" in {task.frame.input.topic}" if task.frame.input.topic else ""
    item = task.frame.input
    # The model wrote a job's text, perhaps from what a tool read for one speaker.
    text = "a job" if item.sender.group and (item.parent or item.reports_so_far) else item.text[:_QUOTED_CHARS]
    return f"{status}{where}: {' '.join(text.split())}"
