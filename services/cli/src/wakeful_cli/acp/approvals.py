"""A person's approvals for one message, as permission requests."""

import asyncio
from collections.abc import Callable

from acp import RequestError, schema

from wakeful_cli.acp.calls import ToolCallView
from wakeful_cli.acp.session import Session
from wakeful_cli.approvals import Question, Questions
from wakeful_cli.screen import one_line
from wakeful_common.messages import Answer
from wakeful_common.tasks import Background

_KINDS: dict[Answer, schema.PermissionOptionKind] = {
    "once": "allow_once",
    "task": "allow_always",  # the protocol has no kind between the two, and this one allows more than one call
    "always": "allow_always",
    "deny": "reject_once",
}


class ApprovalRelay:
    """Shows one message's pending approvals as permission requests, and passes the answers to Wakeful."""

    def __init__(self, session: Session, message_id: str, calls: ToolCallView, cancel: Callable[[], None]) -> None:
        self._session, self._calls, self._cancel = session, calls, cancel
        self.questions = Questions(session.client, session.user, message_id)

    async def relay(self, tasks: Background) -> None:
        asking: dict[str, asyncio.Task[None]] = {}
        async for questions in self.questions.watch():
            pending = {question.id: question for question in questions}
            for answered in asking.keys() - pending.keys():
                asking.pop(answered).cancel()
            for new in pending.keys() - asking.keys():
                asking[new] = tasks.spawn(self._ask(pending[new]))

    async def _ask(self, question: Question) -> None:
        call = schema.ToolCallUpdate(
            tool_call_id=await self._calls.id_for(question.tool) or question.id,
            title=one_line(question.title or question.tool),
            status="pending",
            raw_input=question.arguments,
            # Not every editor shows the raw input, and a person must see what they allow.
            content=[schema.ContentToolCallContent(content=schema.TextContentBlock(text=question.body))],
        )
        options = [
            schema.PermissionOption(option_id=answer, name=words, kind=_KINDS[answer])
            for answer, words in question.choices.items()
        ]
        try:
            response = await self._session.editor.request_permission(
                session_id=self._session.id, tool_call=call, options=options
            )
        except (RequestError, ConnectionError, ValueError):  # it goes on waiting for an answer from elsewhere
            return
        if isinstance(response.outcome, schema.AllowedOutcome):
            chosen = response.outcome.option_id
            await self.questions.answer(question, next((each for each in question.choices if each == chosen), "deny"))
        else:
            self._cancel()
