"""Vikunja's API, as far as its facts go: each request is checked against them, and what breaks them is a fault."""

import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from tests.plugins.servers.canned import Answer

TOKEN = "tk_0123456789abcdef"
ZERO = "0001-01-01T00:00:00Z"
_ANY_OBJECT = {"id": 1}
HANG_UP = Answer(status=0)
_FACTS = json.loads(Path(__file__).with_name("vikunja_facts.json").read_text())
ROUTES, MODELS = _FACTS["routes"], _FACTS["models"]

# What the description omits or has wrong, from pkg/routes and pkg/models of the same version.
_PAGED = {"page": "integer", "per_page": "integer"}
ROUTES["POST /v1/labels/{id}"] = ROUTES.pop("PUT /v1/labels/{id}")
ROUTES["PUT /v1/migration/vikunja-file/migrate"] = ROUTES.pop("POST /v1/migration/vikunja-file/migrate")
ROUTES["GET /v1/projects/{id}/tasks"] = ROUTES["GET /v1/tasks"] | {"path": {"id": "integer"}}
ROUTES["GET /v1/tasks/{taskID}/comments"]["query"] |= _PAGED
ROUTES["GET /v1/token/test"] = {}
ROUTES["POST /v1/tasks/{taskID}/comments/{commentID}"]["body"] = "models.TaskComment"
ROUTES["PUT /v1/filters"]["body"] = ROUTES["POST /v1/filters/{id}"]["body"] = "SavedFilter"
ROUTES["POST /v1/notifications/{id}"]["body"] = "Notification"
ROUTES["POST /v1/projects/{id}/webhooks/{webhookID}"]["body"] = "models.Webhook"
for _route in ("POST /v1/projects/{projectID}/users/{userID}", "DELETE /v1/projects/{projectID}/users/{userID}",
               "POST /v1/teams/{id}/members/{userID}/admin"):  # fmt: skip
    ROUTES[_route]["path"]["userID"] = "username"
ROUTES["DELETE /v1/teams/{id}/members/{username}"]["path"]["username"] = "username"
_ENTRY = {"path": {"id": "integer"}}
ROUTES |= {
    "GET /v2/time-entries": {"query": _PAGED | {"filter": "string", "filter_timezone": "string"}},
    "POST /v2/time-entries": {"body": "TimeEntry"},
    "POST /v2/time-entries/timer/stop": {},
    "GET /v2/time-entries/{id}": _ENTRY,
    "PUT /v2/time-entries/{id}": _ENTRY | {"body": "TimeEntry"},
    "DELETE /v2/time-entries/{id}": _ENTRY,
}
# Version 2 has a PATCH for whatever it can both GET and PUT.
for _path, _model in {
    "tasks": "models.Task", "projects": "models.Project", "projects/{project}/views": "models.ProjectView",
    "labels": "models.Label", "filters": "SavedFilter", "teams": "models.Team", "time-entries": "TimeEntry",
}.items():  # fmt: skip
    ROUTES[f"PATCH /v2/{_path}/{{id}}"] = {"path": {"id": "integer", "project": "integer"}, "patches": _model}
_STORED = {"id": "integer", "created": "string", "updated": "string"}
MODELS |= {
    "Notification": {"read": "boolean"},
    "SavedFilter": _STORED
    | {"title": "string", "description": "string", "is_favorite": "boolean", "filters": "models.TaskCollection"},
    "TimeEntry": _STORED
    | dict.fromkeys(["user_id", "task_id", "project_id"], "integer")
    | dict.fromkeys(["start_time", "end_time", "comment"], "string"),
}
_REQUIRED = {"models.Webhook": "target_url", "models.Bucket": "title", "models.Team": "name"}
_PLAIN = {"string": str, "integer": int, "number": int | float, "boolean": bool, "object": dict, "any": object}
_TEXTUAL = {"integer": r"-?\d+", "boolean": "true|false", "username": r"\D.*"}
_TIME = re.compile(r".*_(date|time|at)|created|updated|reminder")


def faults_of(value, kind, name="body"):
    if value is None:
        return []
    if isinstance(kind, dict):
        return [] if value in kind["enum"] else [f"{name} cannot be {value!r}"]
    if isinstance(kind, list) and isinstance(value, list):
        return [fault for each in value for fault in faults_of(each, kind[0], name)]
    if isinstance(kind, str) and kind in MODELS and isinstance(value, dict):
        fields = MODELS[kind]
        faults = [f"{kind} has no {key}" for key in value if key not in fields]
        faults += [f"{kind} needs {key}" for key in _REQUIRED.get(kind, "").split() if not value.get(key)]
        return faults + [each for key in value if key in fields for each in faults_of(value[key], fields[key], key)]
    if isinstance(kind, list) or not isinstance(value, _PLAIN.get(kind, ())):
        return [f"{name} is not {kind}"]
    return [f"{name} has no zone"] if _TIME.fullmatch(name) and not datetime.fromisoformat(value).tzinfo else []


@dataclass
class Asked:
    method: str
    path: str
    query: dict
    body: object = None
    form: dict = field(default_factory=dict)  # by name: the file's name and its bytes
    route: str | None = None
    is_json_patch: bool = False


def _merged(old, patch):
    if not isinstance(patch, dict):
        return patch
    merged = (old or {}) | {name: _merged((old or {}).get(name), value) for name, value in patch.items()}
    return {name: value for name, value in merged.items() if name not in patch or value is not None}


class Vikunja:
    """A GET gives what is in `objects`. As in Vikunja, a POST or PUT leaves there only what it was sent.

    A PATCH changes what it names. `meanwhile` holds other people's edits, of which one lands before each write.
    """

    def __init__(self):
        self.reset()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.owner, self.url = self, f"http://127.0.0.1:{self._server.server_port}"

    def reset(self):
        self.requests, self.next_answers, self.faults, self.objects, self.token = [], [], [], {}, TOKEN
        self.meanwhile, self.patch_refusal = [], None
        return self

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, asked, authorization):
        self.requests.append(asked)
        if faults := self._check(asked):
            self.faults += [f"{asked.method} {asked.path}: {fault}" for fault in faults]
            return Answer({"code": 2002, "message": faults[0]}, 412)
        if authorization != f"Bearer {self.token}":
            return Answer({"code": 11, "message": "bad token"}, 401)
        if self.next_answers and (answer := self.next_answers.pop(0)):
            return answer
        if asked.method == "GET":
            return Answer(self.objects.get(asked.path, _ANY_OBJECT if asked.route.endswith("}") else []))
        stored_at = asked.path if "time-entries" in asked.path else asked.path.replace("/v2/", "/v1/")
        if self.meanwhile:
            self.objects[stored_at] = self.objects[stored_at] | self.meanwhile.pop(0)
        if model := ROUTES[asked.route].get("patches"):
            return self.patch_refusal or self._patch(asked, stored_at, model)
        if asked.path.endswith("/attachments"):
            return Answer({"errors": None, "success": [{"id": 1, "file": {"name": asked.form["files"][0]}}]})
        if asked.path in self.objects and asked.route.endswith("}"):
            self.objects[asked.path] = asked.body
        return Answer({"id": 1} | asked.body if asked.body else {"message": "ok"})

    def _patch(self, asked, stored_at, model):
        old, changes = self.objects.get(stored_at, _ANY_OBJECT), asked.body
        if asked.is_json_patch:
            if any(step["op"] == "test" and old.get(step["path"][1:], "") != step["value"] for step in changes):
                return Answer({"detail": "Unable to apply patch"}, 422)
            changes = {step["path"][1:]: step["value"] for step in changes if step["op"] == "add"}
        self.faults += [f"PATCH {asked.path}: {each}" for each in faults_of(changes, model) if " needs " not in each]
        if (new := _merged(old, changes)) == old:
            return Answer(b"", 304)
        if stored_at in self.objects:
            self.objects[stored_at] = new
        return Answer(new)

    def _check(self, asked):
        for route in sorted(ROUTES, key=lambda route: route.count("{")):
            if found := re.fullmatch(re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", route), f"{asked.method} {asked.path}"):
                break
        else:
            return ["there is no such route"]
        asked.route, facts = route, ROUTES[route]
        given = [("path", name, unquote(text)) for name, text in found.groupdict().items()]
        given += [("query", name, text) for name, texts in asked.query.items() for text in texts]
        faults = []
        for place, name, text in given:
            if not (kind := facts.get(place, {}).get(name)):
                faults.append(f"the {place} has no {name}")
            elif not re.fullmatch(_TEXTUAL.get(str(kind), ".*"), text):
                faults.append(f"{name} is not {kind}")
        if asked.form.keys() != facts.get("formData", {}).keys():
            faults.append(f"the form has {list(asked.form)}")
        if asked.body is not None and "patches" not in facts:
            faults += faults_of(asked.body, facts["body"]) if "body" in facts else ["it takes no body"]
        return faults


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, kind = urlsplit(self.path), self.headers.get("Content-Type", "")
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = url.path.removeprefix("/todo/api") if url.path.startswith("/todo/api/") else f"outside:{url.path}"
        asked = Asked(self.command, path, parse_qs(url.query))
        if kind.startswith("multipart/form-data"):
            for part in message_from_bytes(
                f"Content-Type: {kind}\n\n".encode() + sent, policy=policy.HTTP
            ).iter_parts():
                name = part.get_param("name", header="Content-Disposition")
                asked.form[name] = (part.get_filename(), part.get_payload(decode=True))
        elif sent:
            asked.is_json_patch = kind == "application/json-patch+json"
            asked.body = json.loads(sent) if kind == "application/json" or asked.is_json_patch else sent
        answer = self.server.owner.answer(asked, self.headers.get("Authorization"))
        if answer is HANG_UP:
            return
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        self.send_response(answer.status)
        for name, value in ({"Content-Type": "application/json", "Content-Length": len(body)} | answer.headers).items():
            self.send_header(name, value)
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET  # noqa: N815

    def log_message(self, *_):
        pass
