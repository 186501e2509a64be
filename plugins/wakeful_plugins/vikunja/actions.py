"""A group of operations as a tool's schema, and one call of it as requests."""

import asyncio
import re
from contextlib import suppress
from datetime import datetime, tzinfo
from http import HTTPStatus
from typing import Any

import msgspec

from wakeful_sdk import Media, ToolError

from .client import Client, RefusedError, Reply, segment
from .fields import FIELDS, as_sent
from .operations import Group, Operation
from .results import shown

_MOST_PAGES, _APPEND_TRIES = 20, 3
_PATCHABLE = re.compile(r"/v[12]/((tasks|projects|projects/\d+/views|labels|filters|teams|time-entries)/\d+)")
# Vikunja gives these with an object, and does not take them from an update.
_NOT_SENT_BACK = {
    "$schema", "attachments", "background_information", "created_by", "labels", "max_permission", "members", "owner",
    "reactions", "related_tasks", "subscription", "tasks", "views",
}  # fmt: skip


def description_of(group: Group) -> str:
    def line(name: str, operation: Operation) -> str:
        return f"{name}({', '.join(operation.required + [f'{each}?' for each in operation.optional])})"

    return f"{group.summary} Actions: {'; '.join(line(*each) for each in group.actions.items())}"


def schema_of(group: Group) -> dict[str, Any]:
    names = dict.fromkeys(name for each in group.actions.values() for name in each.required + each.optional)
    properties = {"action": {"enum": list(group.actions)}} | {name: msgspec.json.schema(FIELDS[name]) for name in names}
    typed = {name: {"type": "string"} | schema for name, schema in properties.items()}  # some providers need a type
    return {"type": "object", "properties": typed, "required": ["action"], "additionalProperties": False}


def checked(group: Group, arguments: dict[str, Any]) -> tuple[Operation, dict[str, Any]]:
    given = dict(arguments)
    action = str(given.pop("action", ""))
    if not (operation := group.actions.get(action)):
        raise ToolError(f"action must be one of {', '.join(group.actions)}")
    known = operation.required + operation.optional
    if missing := [name for name in operation.required if name not in given]:
        raise ToolError(f"{action} needs {', '.join(missing)}")
    if unknown := [name for name in given if name not in known]:
        raise ToolError(f"{action} does not take {', '.join(unknown)}; it takes {', '.join(known) or 'nothing'}")
    if operation.keeps and given.keys() <= set(operation.in_path):
        raise ToolError(f"name something to change: {', '.join(operation.optional)}")
    for name, value in given.items():
        try:
            given[name] = msgspec.convert(value, FIELDS[name], strict=False)
        except msgspec.ValidationError as error:
            raise ToolError(f"{name}: {error}") from None
    return operation, given


def listing(reply: Reply, zone: tzinfo, page: int) -> str:
    data = reply.data
    if isinstance(data, dict) and {"items", "total_pages"} <= data.keys():  # version 2
        return shown(data["items"] or [], zone, page, _count(data["total_pages"]))
    return shown([] if data is None else data, zone, page, _pages(reply))


class Actions:
    """One group of operations, which the model calls as one tool."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._updating = asyncio.Lock()  # or one update could undo another

    async def run(self, operation: Operation, given: dict[str, Any], zone: tzinfo) -> str | Media:
        method, template = operation.route.split()
        path = template.format_map({name: segment(given[name]) for name in operation.in_path})
        sent = as_sent({name: given[name] for name in given if name not in operation.in_path}, zone) | operation.fixed
        if method == "GET":
            if "filter" in operation.optional:
                sent["filter_timezone"] = getattr(zone, "key", "UTC")
            reply = await self._client.request(method, path, sent, is_file=operation.is_file)
            return reply.as_media() if operation.is_file else listing(reply, zone, sent.get("page", 1))
        if method == "DELETE":
            await self._client.request(method, path, sent)
            return "Done."
        if operation.keeps:
            reply = await self.update(method, path, sent, operation)
        else:
            reply = await self._client.request(method, path, body=_new(path, _nested(operation, {}, sent), zone))
        data = reply.data
        if path.endswith("/shares") and isinstance(data, dict):
            data["link"] = f"{self._client.site}/share/{data.get('hash')}/auth"
        return shown(data, zone)

    async def update(
        self, method: str, path: str, changes: dict[str, Any], operation: Operation, query: dict[str, Any] | None = None
    ) -> Reply:
        """Sends only the changes where Vikunja takes a PATCH. Any other update empties the fields that it omits."""
        async with self._updating:
            if method in ("POST", "PUT") and not query and (found := _PATCHABLE.fullmatch(path)):
                with suppress(RefusedError):  # before 2.4 there is no PATCH, and 2.4 refuses it on a subscribed task
                    reply = await self._patch(path, f"/v2/{found[1]}", _nested(operation, {}, changes))
                    is_unchanged = reply.status == HTTPStatus.NOT_MODIFIED
                    return await self._client.request("GET", path) if is_unchanged else reply
            old = await self._listed(path) if operation.keeps == "listed" else await self._object(path)
            body = {name: old[name] for name in old if name not in _NOT_SENT_BACK} | _nested(operation, old, changes)
            if addition := body.pop("add_to_description", ""):
                body["description"] = (body.get("description") or "") + addition
            return await self._client.request(method, path, query, body)

    async def _patch(self, path: str, patch_path: str, changes: dict[str, Any]) -> Reply:
        changes = dict(changes)
        addition = changes.pop("add_to_description", "")
        if addition and "description" in changes:
            changes["description"] = (changes["description"] or "") + addition
        elif addition:
            return await self._append(path, patch_path, changes, addition)
        return await self._client.request("PATCH", patch_path, body=changes)

    async def _append(self, path: str, patch_path: str, changes: dict[str, Any], addition: str) -> Reply:
        """Vikunja applies the patch only if the description is still the one that was read."""
        text = (await self._object(path)).get("description") or ""
        for _ in range(_APPEND_TRIES):
            values = changes | {"description": text + addition}
            steps = [{"op": "test", "path": "/description", "value": text}]
            steps += [{"op": "add", "path": f"/{name}", "value": value} for name, value in values.items()]
            try:
                return await self._client.request("PATCH", patch_path, body=steps)
            except RefusedError:
                tested, text = text, (await self._object(path)).get("description") or ""
                if text == tested:
                    raise
        raise ToolError("someone else keeps changing the description, so nothing was changed; try again later")

    async def _object(self, path: str) -> dict[str, Any]:
        old = (await self._client.request("GET", path)).data
        if not (isinstance(old, dict) and "id" in old):
            raise ToolError(f"Vikunja gave no object at {path}, so nothing was changed")
        return old

    async def _listed(self, path: str) -> dict[str, Any]:
        """For what has no route of its own to read it by."""
        parent, _, wanted = path.rpartition("/")
        for page in range(1, _MOST_PAGES + 1):
            reply = await self._client.request("GET", parent, {"page": page} if page > 1 else {})
            items = reply.data
            for item in items if isinstance(items, list) else []:
                if isinstance(item, dict) and str(item.get("id")) == wanted:
                    return item
            if page >= _pages(reply):
                break
        raise ToolError(f"there is no {wanted} in {parent}, so nothing was changed")


def _nested(operation: Operation, old: dict[str, Any], sent: dict[str, Any]) -> dict[str, Any]:
    if not (operation.filter_in and "filter" in sent):
        return sent
    rest = {name: value for name, value in sent.items() if name != "filter"}
    return rest | {operation.filter_in: (old.get(operation.filter_in) or {}) | {"filter": sent["filter"]}}


def _new(path: str, body: dict[str, Any], zone: tzinfo) -> dict[str, Any] | None:
    if path == "/v2/time-entries":
        if ("task_id" in body) == ("project_id" in body):
            raise ToolError("give either task_id or project_id")
        return {"start_time": datetime.now(zone).isoformat(timespec="seconds")} | body
    if body.get("view_kind") == "kanban":
        return body | {"bucket_configuration_mode": "manual"}  # or it has no buckets
    return body or None


def _pages(reply: Reply) -> int:
    return _count(reply.headers.get("x-pagination-total-pages"))


def _count(value: object) -> int:
    return int(text) if (text := str(value)).isdecimal() and len(text) < 10 else 0
