"""A person's topics. One is created by the first message that names it."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Query, Request

from wakeful_common.bus import Bus
from wakeful_common.limits import WAIT_LIMIT_S
from wakeful_common.messages import DELETE_TOPIC, LIST_TOPICS, TopicList, TopicName, TopicsQuery
from wakeful_webui.callers import caller_of
from wakeful_webui.routes import Name
from wakeful_webui.routes.replies import Shown

_PAGE_LIMIT = 1000


def topic_routes(bus: Bus) -> APIRouter:
    router = APIRouter(prefix="/api/v1/topics")

    @router.get("")
    async def list_topics(
        request: Request,
        user: Name | None = None,
        offset: Annotated[int, Query(ge=0, le=1_000_000)] = 0,
        limit: Annotated[int, Query(ge=1, le=_PAGE_LIMIT)] = _PAGE_LIMIT,
    ) -> Shown[TopicList]:
        """The most recently used comes first."""
        return await bus.call(LIST_TOPICS, TopicsQuery(caller_of(request).acting_as(user), offset, limit))

    @router.delete("/{name:path}", status_code=HTTPStatus.NO_CONTENT)
    async def delete_topic(request: Request, name: Name, user: Name | None = None) -> None:
        """Stops its tasks and erases its history. Notes, and exchanges that have moved to long-term memory, stay."""
        await bus.call(DELETE_TOPIC, TopicName(caller_of(request).acting_as(user), name), WAIT_LIMIT_S)

    return router
