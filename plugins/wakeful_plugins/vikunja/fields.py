"""The parameters of the operations, mostly under Vikunja's own names, and their way into a request."""

import re
from datetime import date, datetime, time, tzinfo
from typing import Annotated, Any, Literal

from msgspec import Meta

from wakeful_sdk import ToolError

from .rich_text import to_html

ZERO_DATE = "0001-01-01T00:00:00Z"  # Go's way to say that there is no date


def _text(description: str | None = None, most: int = 250, least: int = 0) -> Any:
    return Annotated[str, Meta(min_length=least or None, max_length=most, description=description)]


def _number(description: str | None = None, least: int = 0, most: int | None = None) -> Any:
    return Annotated[int, Meta(ge=least, le=most, description=description)]


_IDS = "task other_task view bucket label user comment attachment filter team share webhook notification entry entity"
_TIME = "As in 2027-01-31T17:00, in the user's time zone"
_Relation = Literal[
    "subtask", "parenttask", "related", "duplicateof", "duplicates", "blocking", "blocked", "precedes", "follows",
    "copiedfrom", "copiedto",
]  # fmt: skip
Service = Literal["todoist", "trello", "microsoft-todo"]  # imported from by signing in, and not from a file
Source = Literal["vikunja-file", "ticktick", "wekan", "csv", Service]

FIELDS: dict[str, Any] = {
    **{f"{kind}_id": _number(least=1) for kind in [*_IDS.split(), "owner"]},
    **dict.fromkeys(["done", "is_favorite", "is_archived", "is_admin", "admin", "read", "skip_email_confirm"], bool),
    **dict.fromkeys(["due_date", "start_date", "end_date"], _text(f"{_TIME}, or a day. Empty removes it")),
    **dict.fromkeys(["start_time", "end_time"], _text(_TIME, least=1)),
    **dict.fromkeys(["title", "name", "username", "email", "password"], _text(least=1)),
    **dict.fromkeys(["default_bucket_id", "done_bucket_id"], _number("0 for none")),
    "project_id": int,  # below 0 are the favourites and the saved filters
    "parent_project_id": _number("0 for the top level"),
    "index": _number("The 12 of PROJ-12 or #12, which is not the task's id", least=1),
    "description": _text("Markdown. Replaces all of the old one", most=100_000),
    "add_to_description": _text("Markdown, put after what is there", most=100_000, least=1),
    "comment": _text("Markdown", most=100_000, least=1),
    "note": _text(most=10_000),
    "priority": _number("0 none, 1 low, 2 medium, 3 high, 4 urgent, 5 do now", most=5),
    "percent_done": Annotated[float, Meta(ge=0, le=1, description="0.5 is half")],
    "repeat_after": _number("Seconds. 0 for never"),
    "repeat_mode": _number("0 by repeat_after, 1 monthly, 2 by repeat_after from when it is done", most=2),
    "reminders": Annotated[list[str], Meta(max_length=50, description="All of them: times, or as in due_date-2h")],
    "hex_color": Annotated[str, Meta(pattern="^([0-9a-fA-F]{6})?$")],
    "identifier": _text("The prefix of its tasks' numbers", most=10),
    "position": Annotated[float, Meta(description="Lower comes first")],
    "limit": _number("The most tasks in the bucket. 0 for any"),
    "view_kind": Literal["list", "gantt", "table", "kanban"],
    "relation_kind": Annotated[_Relation, Meta(description="What the other task is to this one")],
    "entity": Literal["task", "project"],
    "permission": _number("0 read, 1 write, 2 admin", most=2),
    "target_url": Annotated[str, Meta(pattern="^https?://", max_length=2000)],
    "events": Annotated[list[str], Meta(min_length=1, max_length=100, description="As in task.created")],
    "secret": _text("Signs each delivery"),
    "status": _number("0 active, 1 email unconfirmed, 2 disabled, 3 locked", most=3),
    "mode": Annotated[Literal["scheduled", "now"], Meta(description="With scheduled, the user confirms by email")],
    "source": Source,
    "service": Service,
    "search": _text(),
    "filter": _text("Vikunja's filter syntax, with && and ||, and dates such as now+7d or 2027-01-31", most=2000),
    "sort_by": Annotated[list[str], Meta(max_length=5, description="Fields, as in due_date. -priority descends")],
    "page": _number(least=1),
}

_RENAMED = {"search": "s", "note": "comment"}
_TIME_OF_A_DAY = {"due_date": time(23, 59), "end_date": time(23, 59), "reminders": time(9)}
_RELATIVE = re.compile(r"((?:due|start|end)_date)(?:([+-]\d{1,6})([mhd]))?")
_SECONDS = {"m": 60, "h": 3600, "d": 86_400}


def as_sent(arguments: dict[str, Any], zone: tzinfo) -> dict[str, Any]:
    sent: dict[str, Any] = {}
    for name, value in arguments.items():
        if name.endswith(("_date", "_time")):
            sent[name] = _moment(name, value, zone) if value else ZERO_DATE
        elif name in ("description", "add_to_description", "comment"):
            sent[name] = to_html(value)
        elif name == "reminders":
            sent[name] = [_reminder(each, zone) for each in value]
        elif name == "sort_by":
            sent[name] = [each.removeprefix("-") for each in value]
            sent["order_by"] = ["desc" if each.startswith("-") else "asc" for each in value]
        else:
            sent[_RENAMED.get(name, name)] = value
    return sent


def _reminder(text: str, zone: tzinfo) -> dict[str, Any]:
    if found := _RELATIVE.fullmatch(text):
        return {"relative_to": found[1], "relative_period": int(found[2]) * _SECONDS[found[3]] if found[2] else 0}
    return {"reminder": _moment("reminders", text, zone)}


def _moment(name: str, text: str, zone: tzinfo) -> str:
    try:
        if len(text) <= len("2027-01-31"):
            moment = datetime.combine(date.fromisoformat(text), _TIME_OF_A_DAY.get(name, time()))
        else:
            moment = datetime.fromisoformat(text)
    except ValueError:
        raise ToolError(f"{name}: {text!r} is not a time; write it as in 2027-01-31T17:00") from None
    return moment.replace(tzinfo=moment.tzinfo or zone).isoformat(timespec="seconds")
