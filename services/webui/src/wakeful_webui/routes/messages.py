"""Talking to the agent."""

import asyncio
from contextlib import suppress
from http import HTTPStatus
from typing import Any, Literal

import msgspec
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from wakeful_common.bus import Bus
from wakeful_common.errors import ForbiddenError, NoAnswerError, UnavailableError
from wakeful_common.messages import (
    GET_MESSAGE,
    STOP,
    SUBMIT,
    CutOff,
    FileChange,
    MessageQuery,
    MessageState,
    Spending,
    Status,
    StopRequest,
    Submission,
)
from wakeful_sdk import Sender
from wakeful_webui.callers import caller_of
from wakeful_webui.routes import Body, MessageId, Name, Slug, Text, Wait
from wakeful_webui.routes.replies import Shown
from wakeful_webui.waiting import while_connected


class Saying(Body):
    text: Text
    id: Name | None = None
    level: int | None = None
    steer: bool = False


class NewMessage(Saying):
    topic: Name | None = Field(None, description="A named conversation. It is created on first use.")
    resident: Slug | None = None
    user: Name | None = None
    quoted: str = Field(
        "", min_length=0, description="What the sender passes on and did not write. It is outside text."
    )


class Message(BaseModel):
    id: str
    status: Status
    reply: str | None
    error: str | None
    delivery: Literal["pending", "sent", "failed"]
    usage: Shown[Spending] | None = None
    cut_off: CutOff | None = None
    changes: list[Shown[FileChange]] = []
    while_busy: bool = False


NOT_FINAL: dict[int | str, dict[str, Any]] = {202: {"model": Message, "description": "Not final yet"}}


class Stop(Body):
    id: MessageId | None = None
    all: bool = False
    topic: Name | None = None
    user: Name | None = None


class Stopped(BaseModel):
    stopped: list[str]


async def submit(bus: Bus, submission: Submission, callers_id: str) -> MessageState:
    try:
        return await bus.call(SUBMIT, submission)
    except NoAnswerError as error:
        advice = f"The message may have been accepted. To be safe, send it again with the id {callers_id}."
        raise NoAnswerError(f"{error} {advice}") from None


async def wait_for_message(bus: Bus, message_id: str, wait_s: float, guest: str | None = None) -> MessageState:
    return await bus.call(GET_MESSAGE, MessageQuery(message_id, wait_s, Sender(guest)), timeout_s=wait_s + 10)


def message_routes(bus: Bus, closing: asyncio.Event) -> APIRouter:
    router = APIRouter(prefix="/api/v1")

    @router.post("/messages", response_model=Message, responses=NOT_FINAL)
    async def send_message(request: Request, body: NewMessage, wait: Wait = 0) -> Response:
        caller = caller_of(request)
        message_id = caller.message_id(body.id)
        if caller.guest and body.resident:
            raise ForbiddenError("Only the owner can address a resident.")
        submission = Submission(
            id=message_id,
            text=body.text,
            level=body.level or 0,
            steer=body.steer,
            sender=caller.acting_as(body.user),
            resident=body.resident,
            quoted=body.quoted,
            topic=body.topic,
        )
        state = await submit(bus, submission, message_id)
        if wait and not state.is_final:
            with suppress(UnavailableError):  # it is accepted, and the caller must learn that whatever happens next
                state = await while_connected(request.receive, closing, wait_for_message(bus, state.id, wait))
        return respond(state)

    @router.get("/messages/{id:path}", response_model=Message, responses=NOT_FINAL)
    async def get_message(request: Request, id: MessageId, wait: Wait = 0) -> Response:
        waiting = wait_for_message(bus, id, wait, caller_of(request).guest)
        return respond(await while_connected(request.receive, closing, waiting))

    @router.post("/stop")
    async def stop(request: Request, body: Stop | None = None) -> Stopped:
        body = body or Stop()
        return Stopped(
            stopped=await bus.call(
                STOP, StopRequest(caller_of(request).acting_as(body.user), body.id, body.all, body.topic)
            )
        )

    return router


def respond(state: MessageState) -> Response:
    status = HTTPStatus.OK if state.is_final else HTTPStatus.ACCEPTED
    return Response(msgspec.json.encode(state), status, media_type="application/json")
