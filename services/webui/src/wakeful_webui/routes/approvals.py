"""The owner's answers to sensitive calls."""

from http import HTTPStatus
from typing import Literal

from fastapi import APIRouter

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.messages import ApprovalAnswer, Empty
from wakeful_webui.routes import Body, Name
from wakeful_webui.routes.replies import Shown


class Answer(Body):
    answer: Literal["once", "always", "deny"]


def approval_routes(bus: Bus) -> APIRouter:
    router = APIRouter(prefix="/api/v1/approvals")

    @router.get("")
    async def list_approvals() -> Shown[messages.ApprovalList]:
        return await bus.call(messages.LIST_APPROVALS, Empty())

    @router.post("/{id}", status_code=HTTPStatus.NO_CONTENT)
    async def answer_approval(id: Name, body: Answer) -> None:
        await bus.call(messages.ANSWER_APPROVAL, ApprovalAnswer(id, body.answer))

    @router.delete("/standing/{id}", status_code=HTTPStatus.NO_CONTENT)
    async def revoke_standing_approval(id: Name) -> None:
        await bus.call(messages.REVOKE_STANDING, id)

    return router
