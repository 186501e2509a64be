"""What the memory routes take and give."""

from datetime import datetime
from typing import Annotated, Literal, NamedTuple

from fastapi import Request
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from wakeful_common.errors import ForbiddenError, InvalidError
from wakeful_common.limits import TEXT_LIMIT_BYTES
from wakeful_common.messages import audience_of
from wakeful_common.scopes import HOUSEHOLD
from wakeful_sdk import Fact, Sender
from wakeful_webui.callers import caller_of
from wakeful_webui.routes import Body, Name, Text
from wakeful_webui.routes.replies import Shown

BATCH_LIMIT_DOCUMENTS = 1000
RESULT_LIMIT = 100
_PARENTS_LIMIT = 200
_YEARS = range(1000, 9000)


def _within_limit(text: str) -> str:
    if not text.strip():
        raise ValueError("The text is blank")
    if (size := len(text.encode())) > TEXT_LIMIT_BYTES:
        raise ValueError(f"The text is {size:,} bytes, and the limit is {TEXT_LIMIT_BYTES:,}")
    return text


def _from_iso_8601(value: object) -> datetime:
    try:
        time = datetime.fromisoformat(value if isinstance(value, str) else "")
    except ValueError:
        raise ValueError("Give an ISO 8601 time, such as 2026-03-01T09:30:00Z") from None
    if time.year not in _YEARS:
        raise ValueError(f"The year must be from {_YEARS[0]} to {_YEARS[-1]}")
    return time


Content = Annotated[Text, AfterValidator(_within_limit)]


def _or_refusal(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    try:
        return validate(value)
    except ValidationError as error:
        return Refusal(value.get("id") if isinstance(value, dict) else None, error)


Time = Annotated[datetime, BeforeValidator(_from_iso_8601)]


class Refusal(NamedTuple):
    """Stands in a batch for a document that is not valid."""

    id: object
    error: ValidationError


class Whose(Body):
    """With none of these, the caller's own memory."""

    user: Name | None = None
    group: Name | None = None
    shared: bool = False

    def scope(self, request: Request) -> str:
        caller = caller_of(request)
        if sum(map(bool, (self.user, self.group, self.shared))) > 1:
            raise InvalidError("Give at most one of user, group and shared.")
        if caller.guest is not None and self.group:
            raise ForbiddenError("Only the owner can open a group's memory.")
        return (
            HOUSEHOLD
            if self.shared
            else audience_of(Sender(group=self.group) if self.group else caller.acting_as(self.user))
        )


class NewDocument(Body):
    text: Content
    id: Name | None = None
    speaker: Name | None = None
    at: Time | None = None
    thread: Name | None = None
    source: Name | None = None
    scene: Name | None = None
    role: Literal["user", "assistant", "tool"] = "user"
    parents: Annotated[list[Name], Field(max_length=_PARENTS_LIMIT, default_factory=list)]


class NewDocuments(Whose):
    documents: Annotated[
        list[Annotated[NewDocument, WrapValidator(_or_refusal)]], Field(max_length=BATCH_LIMIT_DOCUMENTS)
    ]


class StoredDocuments(BaseModel):
    ids: list[str]


class StoredMedia(BaseModel):
    id: str | None
    reference: str


class NewText(Whose):
    text: Content


class DocumentIds(Whose):
    ids: Annotated[list[Name], Field(min_length=1, max_length=BATCH_LIMIT_DOCUMENTS)]


class Question(Whose):
    query: Content | None = None
    limit: Annotated[int, Field(ge=1, le=RESULT_LIMIT)] = 10
    scene: Name | None = None
    pictures: bool = False
    picture: Annotated[Text | None, Field(description="In base64, to search by in place of a query")] = None


class Result(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    text: str
    score: float
    tier: str
    scope: str
    speaker: str | None
    at: datetime | None
    thread: str | None
    source: str | None
    scene: str | None
    role: str
    message_id: str | None
    parents: list[str]
    facts: list[Shown[Fact]]


class Results(BaseModel):
    results: list[Result]


class Documents(BaseModel):
    documents: list[Result]
    next: str | None
