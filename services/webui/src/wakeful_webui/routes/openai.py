"""The agent as a model, in OpenAI's format. Each request is a throwaway conversation made of the client's messages."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Annotated

import msgspec
from fastapi import APIRouter, Header, Request, Response
from fastapi.responses import JSONResponse
from pydantic import TypeAdapter, ValidationError

from wakeful_common.bus import Bus
from wakeful_common.errors import InvalidError, NoAnswerError, NotFoundError, WakefulError
from wakeful_common.messages import ATTACH, CUT_OFF_NOTES, STOP, MessageState, Spending, StopRequest, Submission, Upload
from wakeful_sdk import Sender
from wakeful_webui.callers import Caller, caller_of
from wakeful_webui.problems import problem, problem_body, sentence_about
from wakeful_webui.routes import Name
from wakeful_webui.routes.messages import submit, wait_for_message
from wakeful_webui.routes.openai_request import MODEL, CompletionRequest, conversation_of
from wakeful_webui.shares import Shares
from wakeful_webui.waiting import KEEP_ALIVE, KEEP_ALIVE_S, EventStream, HungUpError, while_connected

_LISTED = {"id": MODEL, "object": "model", "created": 0, "owned_by": MODEL}
_NAME: TypeAdapter[str] = TypeAdapter(Name)
_NO_RETRY = {"x-should-retry": "false"}  # or OpenAI's clients would, and the task's tools would run again


class _StoppedError(WakefulError):
    code = "stopped"


class _Completion:
    """One chat completion, which is returned whole or as a stream of chunks."""

    def __init__(self, bus: Bus, state: MessageState) -> None:
        self._bus, self._state = bus, state
        self._header = {"id": f"chatcmpl-{state.id}", "created": int(time.time()), "model": MODEL}

    async def whole(self) -> dict[str, object]:
        while (reply := await self._reply()) is None:
            pass
        choice = {"index": 0, "message": {"role": "assistant", "content": reply}, "finish_reason": self._finish()}
        return {**self._header, "object": "chat.completion", "choices": [choice], "usage": self._usage()}

    async def chunks(self, include_usage: bool) -> AsyncGenerator[bytes]:
        """Only the final text: this format cannot take a preview back."""
        yield self._chunk({"role": "assistant", "content": ""})
        try:
            while (reply := await self._reply()) is None:
                yield KEEP_ALIVE
            yield self._chunk({"content": reply}) + self._chunk({}, self._finish())
            if include_usage:
                yield _event({**self._header, "object": "chat.completion.chunk", "choices": [], "usage": self._usage()})
        except WakefulError as error:
            yield _event(problem_body(error.code, str(error)))
        yield b"data: [DONE]\n\n"

    async def stop(self) -> None:
        with suppress(WakefulError):
            await self._bus.call(STOP, StopRequest(Sender(), self._state.id))

    async def _reply(self) -> str | None:
        if not self._state.is_final:
            self._state = await wait_for_message(self._bus, self._state.id, KEEP_ALIVE_S)
        if self._state.status == "stopped":
            raise _StoppedError("The task was stopped.")
        if self._state.error is not None:
            raise WakefulError(self._state.error)
        reply, cut_off = self._state.reply, self._state.cut_off
        # The finish reason says it, and an app may append a continuation.
        return reply.removesuffix(CUT_OFF_NOTES[cut_off]) if reply and cut_off else reply

    def _finish(self) -> str:
        return self._state.cut_off or "stop"

    def _usage(self) -> dict[str, object]:
        spent = self._state.usage or Spending()
        return {
            "prompt_tokens": spent.input_tokens,
            "completion_tokens": spent.output_tokens,
            "total_tokens": spent.input_tokens + spent.output_tokens,
            "prompt_tokens_details": {"cached_tokens": spent.cached_tokens},
        }

    def _chunk(self, delta: dict[str, str], finish: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return _event({**self._header, "object": "chat.completion.chunk", "choices": [choice]})


def openai_routes(bus: Bus, closing: asyncio.Event) -> APIRouter:
    router = APIRouter(prefix="/v1")
    reading = Shares(1, "requests")  # a small picture can unpack to hundreds of MiB

    @router.get("/models")
    async def list_models() -> dict[str, object]:
        return {"object": "list", "data": [_LISTED]}

    @router.get("/models/{model:path}")
    async def get_model(model: str) -> dict[str, object]:
        _check_model(model)
        return _LISTED

    @router.post("/chat/completions")
    async def complete(
        request: Request, body: CompletionRequest, idempotency_key: Annotated[Name | None, Header()] = None
    ) -> Response:
        caller = caller_of(request)
        message_id, sender = caller.message_id(idempotency_key), _sender_of(caller, body.user)
        _check_model(body.model)
        async with reading.taking(caller.party, 1):
            text, throwaway, pictures = await asyncio.to_thread(conversation_of, body)
        for picture in pictures:
            await bus.call(ATTACH, Upload(sender, picture.mime, None, picture.data, for_message=message_id))
        submission = Submission(id=message_id, text=text, sender=sender, throwaway=throwaway)
        try:
            completion = _Completion(bus, await submit(bus, submission, submission.id))
        except NoAnswerError as error:
            return problem(error.code, str(error), _NO_RETRY)
        if body.stream:
            include_usage = bool(body.stream_options and body.stream_options.include_usage)
            return EventStream(completion.chunks(include_usage), closing, completion.stop)
        try:
            return JSONResponse(await while_connected(request.receive, closing, completion.whole()))
        except WakefulError as error:
            if isinstance(error, HungUpError):
                await completion.stop()
            return problem(error.code, str(error), _NO_RETRY)

    return router


def _sender_of(caller: Caller, user: object) -> Sender:
    """Apps put ids of their own in `user`, so only the owner's main token reads it as a name."""
    if caller.is_for_one_person or user is None:
        return Sender(caller.guest)
    try:
        return caller.acting_as(_NAME.validate_python(user))
    except ValidationError as error:
        advice = "With this token it names a guest, and a client token ignores it."
        raise InvalidError(f"{sentence_about({**error.errors()[0], 'loc': ('body', 'user')})} {advice}") from None


def _check_model(name: str) -> None:
    if name != MODEL:
        raise NotFoundError(f"There is no model {name[:100]!r}. Ask for {MODEL!r}.")


def _event(data: object) -> bytes:
    return b"data: %s\n\n" % msgspec.json.encode(data)
