"""Answers to the calls that wait for approval. The kernel decides which of them are a guest's own."""

from http import HTTPStatus

from fastapi import APIRouter, Request

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.messages import ApprovalAnswer, Revocation
from wakeful_webui.callers import caller_of
from wakeful_webui.routes import Body, Name
from wakeful_webui.routes.replies import Shown


class Answer(Body):
    answer: messages.Answer
    user: Name | None = None


def approval_routes(bus: Bus) -> APIRouter:
    router = APIRouter(prefix="/api/v1/approvals")

    @router.get("")
    async def list_approvals(request: Request, user: Name | None = None) -> Shown[messages.ApprovalList]:
        return await bus.call(messages.LIST_APPROVALS, caller_of(request).acting_as(user))

    @router.post("/{id}", status_code=HTTPStatus.NO_CONTENT)
    async def answer_approval(request: Request, id: Name, body: Answer) -> None:
        await bus.call(
            messages.ANSWER_APPROVAL, ApprovalAnswer(id, body.answer, caller_of(request).acting_as(body.user))
        )

    @router.delete("/standing/{id}", status_code=HTTPStatus.NO_CONTENT)
    async def revoke_standing_approval(request: Request, id: Name) -> None:
        await bus.call(messages.REVOKE_STANDING, Revocation(id, caller_of(request).acting_as(None)))

    return router
