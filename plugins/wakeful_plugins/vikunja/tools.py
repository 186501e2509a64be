"""The tools: one for each group of operations, two that take files, and two for any route."""

import json
import mimetypes
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta

from wakeful_sdk import Media, Plugin, ToolError, ToolOptions

from .actions import Actions, checked, description_of, listing, schema_of
from .client import FILE_TIMEOUT_S, TIMEOUT_S, Client, Form, segment
from .fields import Service, Source
from .operations import GROUPS, Group, Operation
from .results import shown, whole

_ALL = ToolOptions(untrusted=True, timeout_s=2 * FILE_TIMEOUT_S + TIMEOUT_S)
_OPTIONS: dict[str, ToolOptions] = {
    "read": {**_ALL, "read_only": True, "parallel": True},
    "write": {**_ALL, "effect": "sends"},  # others read a shared project, and Vikunja keeps no old versions
    "sensitive": {**_ALL, "sensitive": True},
}

ApiPath = Annotated[str, Meta(max_length=500, description="As in /tasks/1/labels, or /v2/tasks/1. With no query")]
Column = Literal[
    "title", "description", "due_date", "start_date", "end_date", "done", "priority", "labels", "project", "reminder",
    "ignore",
]  # fmt: skip


class Tools:
    """Holds the client, and implements the tools with it."""

    def __init__(self, plugin: Plugin, client: Client) -> None:
        self._plugin, self._client, self._actions = plugin, client, Actions(client)

    def offer(self) -> None:
        for name, group in GROUPS.items():
            self._offer_group(name, group)
        self._plugin.tool(
            self.attach, **_OPTIONS["write"] | {"name": "vikunja_attach", "title": "Attach a file in Vikunja"}
        )
        self._plugin.tool(
            self.import_, **_OPTIONS["sensitive"] | {"name": "vikunja_import", "title": "Import tasks into Vikunja"}
        )
        self._plugin.tool(
            self.api_read, **_OPTIONS["read"] | {"name": "vikunja_api_read", "title": "Read from Vikunja"}
        )
        self._plugin.tool(
            self.api_write,
            **_OPTIONS["sensitive"] | {"name": "vikunja_api_write", "title": "Change anything in Vikunja"},
        )

    def _offer_group(self, name: str, group: Group) -> None:
        async def act(**arguments: Any) -> str | Media:
            return await self._actions.run(*checked(group, arguments), await self._plugin.time_zone())

        described = ToolOptions(
            name=f"vikunja_{name}",
            title=group.title,
            description=description_of(group),
            parameters=schema_of(group),
            effect_when={f"action={action}": "undoable" for action, each in group.actions.items() if each.is_undoable},
        )
        self._plugin.tool(act, **_OPTIONS[group.kind] | described)

    async def attach(
        self,
        task_id: Annotated[int, Meta(ge=1)],
        file: Media,
        name: Annotated[str, Meta(max_length=200, description="The file's name in Vikunja")] = "",
    ) -> str:
        """Attach or upload a file, a photo or a document to a task in Vikunja."""
        named = Media(file.data, file.mime, name or file.name or f"file{mimetypes.guess_extension(file.mime) or ''}")
        data = (await self._client.request("PUT", f"/v1/tasks/{task_id}/attachments", form={"files": named})).data
        if not (isinstance(data, dict) and data.get("success")):  # a refused file still gets HTTP 200
            raise ToolError(f"Vikunja did not take the file: {whole(data)[:500]}")
        return shown(data["success"], await self._plugin.time_zone())

    async def import_(
        self,
        source: Source,
        file: Media | None = None,
        code: Annotated[str, Meta(max_length=4000, description="From the page that the sign-in link ends on")] = "",
        columns: Annotated[list[Column] | None, Meta(description="What each CSV column is. Else it is guessed")] = None,
    ) -> str:
        """Import or migrate tasks into Vikunja: from the file of a Vikunja, TickTick, WeKan or CSV export, or from
        Todoist, Trello or Microsoft To Do with a code. vikunja_read_account gives the sign-in link and the status."""
        path = f"/v1/migration/{source}/migrate"
        if source in get_args(Service):
            if not code:
                raise ToolError(f"{source} needs a code: give the user the import_sign_in_link of vikunja_read_account")
            reply = await self._client.request("POST", path, body={"code": code})
        elif file is None:
            raise ToolError(f"{source} needs the exported file")
        else:
            form: Form = {"import": file}
            if source == "csv":
                form["config"] = await self._csv_config(file, columns)
            reply = await self._client.request("PUT", path, form=form)
        return shown(reply.data, await self._plugin.time_zone())

    async def _csv_config(self, file: Media, columns: list[Column] | None) -> str:
        found = (await self._client.request("PUT", "/v1/migration/csv/detect", form={"import": file})).data
        if not (isinstance(found, dict) and (mapping := found.get("suggested_mapping"))):
            raise ToolError("Vikunja found no columns in the file")
        if columns:
            if len(columns) != len(mapping):
                raise ToolError(f"columns needs an entry for each of {whole(found.get('columns'))[:1000]}")
            mapping = [each | {"attribute": column} for each, column in zip(mapping, columns, strict=True)]
        return json.dumps(
            {name: found.get(name, "") for name in ("delimiter", "quote_char", "date_format")} | {"mapping": mapping}
        )

    async def api_read(
        self,
        path: ApiPath,
        query: dict[str, Any] | None = None,
        raw: Annotated[bool, Meta(description="With empty fields, HTML and Vikunja's own times")] = False,
    ) -> str:
        """GET any route of Vikunja's REST API, for what the other vikunja tools do not read."""
        path = _within_api(path)
        if path.split("/")[2].lower() == "admin":
            raise ToolError("administration needs approval: use vikunja_admin")
        reply = await self._client.request("GET", path, query, is_file=True)
        if not reply.is_json:
            raise ToolError("that route gives no JSON; vikunja_read_tasks downloads attachments")
        page = str((query or {}).get("page"))
        zone = await self._plugin.time_zone()
        return whole(reply.data) if raw else listing(reply, zone, int(page) if page.isdecimal() else 1)

    async def api_write(
        self,
        method: Literal["PUT", "POST", "PATCH", "DELETE"],
        path: ApiPath,
        body: dict[str, Any] | None = None,
        query: dict[str, Any] | None = None,
        merge: Annotated[bool, Meta(description="Read the path first, and keep the fields that body omits")] = False,
    ) -> str:
        """Call any writing route of Vikunja's REST API, for what the other vikunja tools do not do. In v1, the default,
        PUT creates and POST updates. An update empties the fields that it omits, so set merge. Text is HTML."""
        path = _within_api(path)
        if merge:
            reply = await self._actions.update(method, path, body or {}, Operation(f"{method} {path}"), query)
        else:
            reply = await self._client.request(method, path, query, body)
        return shown(reply.data, await self._plugin.time_zone())


def _within_api(path: str) -> str:
    parts = [segment(part) for part in path.removeprefix("/").removeprefix("api/").removesuffix("/").split("/")]
    version = parts.pop(0) if parts[0] in ("v1", "v2") else "v1"
    if not parts:
        raise ToolError("name a route, as in /tasks/1/labels")
    return "/".join(["", version, *parts])
