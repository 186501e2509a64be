"""Channels: a bridge to a chat service posts what people say, and collects what Wakeful has for them."""

import asyncio
import uuid
from http import HTTPStatus
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.messages import Assignment, DeliveryReport, DueQuery, Empty, Origin, Submission
from wakeful_webui.routes import Body, Name, Slug, Wait
from wakeful_webui.routes.messages import NOT_FINAL, Message, Saying, respond, submit
from wakeful_webui.routes.replies import Shown
from wakeful_webui.waiting import while_connected

_MaybeEmpty = Annotated[str, Field(min_length=0)]  # the constraint refuses lone surrogates


class ChannelMessage(Saying):
    text: _MaybeEmpty = ""
    quoted: _MaybeEmpty = ""
    account: Name
    group: Name | None = None
    thread: Name | None = Field(None, description="The service's id of a thread. Each thread is a topic.")
    topic: str | None = Field(None, description="A named conversation. With `thread`, it is that thread's title.")


class Delivery(BaseModel):
    key: str
    account: str
    group: str | None
    thread: str | None
    topic: str | None
    message_id: str
    kind: str
    text: str
    choices: list[str]


class Deliveries(BaseModel):
    deliveries: list[Delivery]


class DeliveryResult(Body):
    result: Literal["sent", "failed"]


class Channels(BaseModel):
    channels: list[Shown[messages.Channel]]


class ChannelOwner(Body):
    resident: Slug | None


def channel_routes(bus: Bus, closing: asyncio.Event) -> APIRouter:
    router = APIRouter(prefix="/api/v1/channels")

    @router.get("")
    async def list_channels() -> Channels:
        return Channels(channels=await bus.call(messages.LIST_CHANNELS, Empty()))

    @router.put("/{channel}", status_code=HTTPStatus.NO_CONTENT)
    async def assign_channel(channel: Slug, body: ChannelOwner) -> None:
        await bus.call(messages.ASSIGN_CHANNEL, Assignment(channel, body.resident))

    @router.post("/{channel}/messages", response_model=Message, responses=NOT_FINAL)
    async def receive_message(channel: Slug, body: ChannelMessage) -> Response:
        own_id, origin = body.id or uuid.uuid4().hex, Origin(channel, body.account, body.group, body.thread)
        topic = (body.topic or body.thread) if body.thread else body.topic
        submission = Submission(
            id=f"{channel}:{own_id}",
            text=body.text,
            level=body.level or 0,
            steer=body.steer,
            origin=origin,
            quoted=body.quoted,
            topic=topic and topic.encode(errors="replace").decode(),  # a title may end in half an emoji
        )
        return respond(await submit(bus, submission, own_id))

    @router.get("/{channel}/outbox")
    async def take_deliveries(request: Request, channel: Slug, wait: Wait = 0) -> Deliveries:
        asking = bus.call(messages.DUE_DELIVERIES, DueQuery(channel, wait), timeout_s=wait + 10)
        due = await while_connected(request.receive, closing, asking)
        fields = msgspec.structs.asdict
        return Deliveries(deliveries=[Delivery.model_validate(fields(each) | fields(each.to)) for each in due])

    @router.post("/{channel}/outbox/{key}", status_code=HTTPStatus.NO_CONTENT)
    async def settle_delivery(channel: Slug, key: Name, body: DeliveryResult) -> None:
        await bus.call(messages.SETTLE_DELIVERY, DeliveryReport(channel, key, body.result))

    return router
