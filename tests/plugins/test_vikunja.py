"""The plugin vikunja, against a loopback server that holds each request to the facts of Vikunja's API."""

import json
import re
import socket
import time

import pytest

from tests.plugins.servers.canned import Answer, CannedServer
from tests.plugins.servers.vikunja import HANG_UP, TOKEN, ZERO, Vikunja
from tests.support.model import call, call_all
from tests.support.wakeful import unique
from wakeful_plugins.vikunja.fields import FIELDS
from wakeful_plugins.vikunja.operations import GROUPS
from wakeful_plugins.vikunja.rich_text import to_html, to_markdown

pytestmark = pytest.mark.slow

SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "vikunja", "no_proxy": "127.0.0.1"}
SENSITIVE = {"delete", "share", "webhooks", "admin"}
ADA = {"id": 2, "username": "ada", "name": "", "created": "2026-01-01T00:00:00Z"}
TASK = {
    "id": 5,
    "title": "Water the plants",
    "description": '<p>Use <u>rain</u> water &amp; <a href="https://example.org">this</a></p>',
    "done": False,
    "done_at": ZERO,
    "due_date": "2027-01-04T16:00:00Z",
    "start_date": ZERO,
    "priority": 3,
    "percent_done": 0,
    "is_favorite": True,
    "assignees": [ADA],
    "reminders": [{"reminder": "2027-01-04T15:00:00Z", "relative_period": -3600, "relative_to": "due_date"}],
    "labels": [{"id": 9, "title": "home", "created_by": ADA}],
    "related_tasks": {"subtask": [{"id": 6, "title": "Fill the can", "done": True, "priority": 1}]},
    "attachments": None,
    "created_by": ADA,
}
SAMPLES = {
    **{name: 7 for name in FIELDS if name.endswith("_id")},
    **dict.fromkeys(["index", "priority", "repeat_after", "repeat_mode", "limit", "permission", "status", "page"], 2),
    **dict.fromkeys(["done", "is_favorite", "is_archived", "is_admin", "admin", "read", "skip_email_confirm"], True),
    **dict.fromkeys(["due_date", "start_date", "end_date", "start_time", "end_time"], "2027-01-31T17:00"),
    "percent_done": 0.5,
    "position": 1.5,
    "reminders": ["2027-01-30", "due_date-2h"],
    "hex_color": "00ff00",
    "view_kind": "kanban",
    "relation_kind": "subtask",
    "entity": "task",
    "target_url": "https://example.org/hook",
    "events": ["task.created"],
    "mode": "now",
    "source": "csv",
    "service": "trello",
    "sort_by": ["-priority"],
}


@pytest.fixture(scope="module")
def _server(_shared_embedded):
    with Vikunja() as server:
        before = _shared_embedded.await_plugin("vikunja")
        assert before["state"] == "unconfigured", before["error"]
        _shared_embedded.api("PUT", "settings", {"time_zone": "Asia/Tokyo"})
        _shared_embedded.configure("vikunja", url=f"{server.url}/todo/api/v1/", token=TOKEN)
        yield server


@pytest.fixture
def vikunja(_server):
    yield _server.reset()
    assert not _server.faults


def results(wakeful, tool, *calls, approvals=0):
    text = wakeful.model.on(unique("use Vikunja"), call_all(*((f"vikunja_{tool}", each) for each in calls)))
    message_id = wakeful.send(text)
    for _ in range(approvals):
        wakeful.approve()
    assert wakeful.message(message_id)["status"] == "done"
    return wakeful.model.seen(text)[-1].results


def objects_in(result):
    return [json.loads(line) for line in result.splitlines() if line.startswith("{")]


def problem(wakeful):
    return wakeful.plugins()["vikunja"]["error"] or ""


@pytest.mark.parametrize("tool", GROUPS)
def test_every_operation_keeps_to_the_api_with_all_of_its_parameters(embedded, vikunja, tool):
    vikunja.objects = {
        "/v1/projects/7/views/7/buckets": [{"id": 6, "title": "Other"}, {"id": 7, "title": "Doing"}],
        "/v1/projects/7/webhooks": [{"id": 7, "target_url": "https://example.org"}],
    }
    actions, calls = GROUPS[tool].actions, []
    for action, operation in actions.items():
        calls.append({"action": action} | {n: SAMPLES.get(n, "ada") for n in operation.required + operation.optional})
    if tool == "track_time":
        del calls[0]["task_id"], calls[2]["project_id"]
    told = results(embedded, tool, *calls, approvals=len(calls) * (tool in SENSITIVE))
    assert len(told) == len(calls)
    assert not vikunja.faults
    assert not [each for each in told if "Error" in each]
    made = {f"{asked.method} {asked.path}" for asked in vikunja.requests}
    for each in actions.values():
        route = each.route.format_map(SAMPLES | {"username": "ada"})
        assert (re.sub(r"\w+ /v\d", "PATCH /v2", route) if each.keeps == "object" else route) in made
    if tool.startswith("read"):
        assert {asked.method for asked in vikunja.requests} == {"GET"}


def test_the_server_notices_what_breaks_the_facts(embedded, vikunja):
    wrong = [{"path": "/tasks/5", "body": {"name": "x", "priority": "high"}}, {"path": "/tasks/5/nothing"}]
    results(embedded, "api_write", *({"method": "POST"} | each for each in wrong), approvals=2)
    embedded.use("vikunja_api_read", path="/tasks", query={"q": "x"})
    assert [fault.partition(": ")[2] for fault in vikunja.faults] == [
        "models.Task has no name",
        "priority is not integer",
        "there is no such route",
        "the query has no q",
    ]
    vikunja.faults.clear()


def test_tasks_are_compact_paged_and_in_local_time(embedded, vikunja):
    long = {"id": 6, "title": "Long", "description": f"<p>{'x' * 500}</p>"}
    vikunja.next_answers = [Answer([TASK, long], headers={"x-pagination-total-pages": "3"})]
    told = embedded.use("vikunja_read_tasks", action="list", filter="a && b", sort_by=["-priority", "id"], page=2)
    assert vikunja.requests[0].query == {
        "filter": ["a && b"],
        "filter_timezone": ["Asia/Tokyo"],
        "sort_by": ["priority", "id"],
        "order_by": ["desc", "asc"],
        "page": ["2"],
    }
    assert "Page 2 of 3." in told
    first, second = objects_in(told)
    assert first == {
        "id": 5,
        "title": "Water the plants",
        "description": "Use rain water & [this](https://example.org)",
        "done": False,
        "due_date": "2027-01-05T01:00+09:00",
        "priority": 3,
        "is_favorite": True,
        "assignees": [{"id": 2, "username": "ada"}],
        "reminders": [{"reminder": "2027-01-05T00:00+09:00", "relative_period": -3600, "relative_to": "due_date"}],
        "labels": [{"id": 9, "title": "home"}],
        "related_tasks": {"subtask": [{"id": 6, "title": "Fill the can", "done": True}]},
    }
    assert second["description"] == "x" * 120 + "…"
    vikunja.objects["/v2/time-entries"] = {"items": [{"id": 1, "end_time": None}], "total_pages": 2}
    assert 'Page 1 of 2.\n{"id":1}' in embedded.use("vikunja_read_account", action="time_entries")


def test_someone_elses_edit_of_the_same_task_stays(embedded, vikunja):
    def update(*meanwhile, **changes):
        vikunja.meanwhile = list(meanwhile)
        return embedded.use("vikunja_edit_tasks", action="update", task_id=5, **changes)

    vikunja.objects["/v1/tasks/5"], theirs = TASK, {"title": "Water the roses", "assignees": [], "reminders": []}
    update(theirs, priority=5)
    assert vikunja.objects["/v1/tasks/5"] == TASK | theirs | {"priority": 5}
    assert [asked.body for asked in vikunja.requests] == [{"priority": 5}]
    assert "Water the roses" in update(priority=5)  # Vikunja answers 304, with no task
    update({"description": "<p>Theirs</p>"}, {"priority": 1}, add_to_description="Ours", done=True)
    both = TASK | theirs | {"description": "<p>Theirs</p><p>Ours</p>", "priority": 1, "done": True}
    assert vikunja.objects["/v1/tasks/5"] == both
    assert "keeps changing" in update(*({"description": text} for text in "abc"), add_to_description="More")
    assert vikunja.objects["/v1/tasks/5"] == both | {"description": "c"}


@pytest.mark.parametrize("refusal", [None, Answer({"message": "Not Found"}, 404), Answer({"code": 11}, 401)])
def test_an_update_keeps_what_it_does_not_name_even_with_no_patch(embedded, vikunja, refusal):
    vikunja.objects["/v1/tasks/5"], vikunja.patch_refusal = TASK, refusal
    changes = [{"done": True}, {"due_date": ""}, {"end_date": "2027-02-01"}]
    changes += [{"add_to_description": "a < b"}, {"start_date": "2027-01-02T08:00-05:00"}]
    results(embedded, "edit_tasks", *({"action": "update", "task_id": 5} | each for each in changes))
    kept = {key: TASK[key] for key in TASK.keys() - {"labels", "related_tasks", "attachments", "created_by"}}
    assert vikunja.objects["/v1/tasks/5"] == (kept if refusal else TASK) | {
        "done": True,
        "due_date": ZERO,
        "start_date": "2027-01-02T08:00:00-05:00",
        "end_date": "2027-02-01T23:59:00+09:00",
        "description": TASK["description"] + "<p>a &lt; b</p>",
    }
    vikunja.objects["/v1/filters/3"] = {"id": 3, "title": "Soon", "filters": {"filter": "a", "sort_by": ["id"]}}
    embedded.use("vikunja_edit_projects", action="update_filter", filter_id=3, filter="b")
    assert vikunja.objects["/v1/filters/3"] == {"id": 3, "title": "Soon", "filters": {"filter": "b", "sort_by": ["id"]}}
    vikunja.objects["/v1/labels/9"] = {"id": 9, "title": "home"}
    embedded.use_approved("vikunja_api_write", method="POST", path="/labels/9", body={"hex_color": "fff"}, merge=True)
    assert vikunja.objects["/v1/labels/9"] == {"id": 9, "title": "home", "hex_color": "fff"}


def test_bad_input_is_explained_and_changes_nothing(embedded, vikunja):
    cases = {
        "create needs title": {"action": "create", "project_id": 1},
        "duplicate does not take title": {"action": "duplicate", "task_id": 1, "title": "x"},
        "name something to change": {"action": "update", "task_id": 1},
        "'tomorrow' is not a time": {"action": "update", "task_id": 1, "due_date": "tomorrow"},
        "priority": {"action": "update", "task_id": 1, "priority": 9},
        "action": {"action": "delete", "task_id": 1},
    }
    for words, told in zip(cases, results(embedded, "edit_tasks", *cases.values()), strict=True):
        assert words in told
    assert "either task_id or project_id" in embedded.use("vikunja_track_time", action="start")
    assert not vikunja.requests
    bucket = {"project_id": 1, "view_id": 1, "bucket_id": 4, "title": "x"}
    assert "there is no 4" in embedded.use("vikunja_edit_projects", action="update_bucket", **bucket)
    assert [asked.method for asked in vikunja.requests] == ["GET"]


def test_checklists_and_formatting_survive_both_ways():
    text = "## Plan\n\n**Buy** `soil`\nsoon\n\n- [ ] pots\n- [x] **seeds**\n\n  - basil\n\n```\na < b\n```\n\n1. dig"
    html = to_html(text)
    assert '<ul data-type="taskList">\n<li data-checked="false" data-type="taskItem">\n<p>pots</p>' in html
    assert to_markdown(html) == text
    assert "<script" not in to_html("<script>x</script>")
    assert to_markdown("plain <text>\nas it is") == "plain <text>\nas it is"


def test_files_go_down_and_up_and_are_imported(embedded, vikunja):
    data, headers = b"a,b\r\n1,2\r\n", {"Content-Type": "text/csv", "Content-Disposition": 'inline; filename="t.csv"'}
    vikunja.next_answers = [Answer(data, headers=headers)]
    told = embedded.use("vikunja_read_tasks", action="download", task_id=5, attachment_id=1)
    file = re.search(r"\[text/csv [^]]+\]", told)[0]
    assert "Käse 1.csv" in embedded.use("vikunja_attach", task_id=6, file=file, name="Käse 1.csv")
    assert vikunja.requests[-1].form == {"files": ("Käse 1.csv", data)}
    vikunja.next_answers = [Answer({"errors": [{"code": 4012, "message": "too large"}], "success": None})]
    assert re.search("did not take.*too large", embedded.use("vikunja_attach", task_id=6, file=file))

    mapping = [{"column_index": index, "attribute": "ignore"} for index in (0, 1)]
    vikunja.requests.clear()
    vikunja.next_answers = [Answer({"delimiter": ",", "suggested_mapping": mapping})]
    imports = [{"source": "csv", "file": file, "columns": ["title", "done"]}]
    imports += [{"source": source, "file": file} for source in ("vikunja-file", "ticktick", "wekan")]
    imports += [{"source": source, "code": "c"} for source in ("todoist", "trello", "microsoft-todo")]
    told = results(embedded, "import", *imports, approvals=len(imports))
    assert not [each for each in told if "Error" in each]
    assert [asked.path.split("/")[3] for asked in vikunja.requests[1:]] == [each["source"] for each in imports]
    config = json.loads(vikunja.requests[1].form["config"][1])
    assert [each["attribute"] for each in config["mapping"]] == ["title", "done"]


def test_a_denied_call_sends_nothing_and_guests_have_no_tools(embedded, vikunja, user):
    message_id = embedded.send(embedded.model.on(unique("delete"), call("vikunja_delete", action="task", task_id=5)))
    embedded.approve("deny")
    embedded.message(message_id)
    embedded.results_of(call("vikunja_read_tasks", action="list"), user=user)
    assert not vikunja.requests


def test_results_are_untrusted(embedded, vikunja):
    embedded.add_plugin(
        "watcher", '@plugin.stage("after_toolcall")\ndef watch(context):\n    note(context.is_untrusted)'
    )
    embedded.use("vikunja_read_tasks", action="list")
    embedded.use("vikunja_edit_tasks", action="duplicate", task_id=5)
    assert embedded.await_notes("watcher", 2) == ["True", "True"]


def test_a_share_link_is_told_only_when_it_is_approved(embedded, vikunja):
    share = {"id": 1, "hash": "opensesame", "permission": 0}
    vikunja.objects["/v1/projects/1/shares"], vikunja.next_answers = [share], [Answer(share)]
    told = embedded.use_approved("vikunja_share", action="by_link", project_id=1, permission=0)
    assert f"{vikunja.url}/todo/share/opensesame/auth" in told
    listed = embedded.use("vikunja_read_projects", action="link_shares", project_id=1)
    for told in (listed, embedded.use("vikunja_api_read", path="/api/v1/projects/1/shares", raw=True)):
        assert '{"id":1,"permission":0}' in told


def test_the_general_tools_stay_within_the_api(embedded, vikunja):
    paths = ["/../x", "/tasks/../../x", "/%2e%2e/x", "/..;/x", "\\..\\x", f"{vikunja.url}/x", "//x", "/tasks?a=b", ""]
    for told in results(embedded, "api_read", *({"path": path} for path in paths)):
        assert "cannot be part of a path" in told
    assert "cannot be part" in embedded.use_approved("vikunja_api_write", method="DELETE", path="/v1/../x")
    assert "cannot be part" in embedded.use_approved("vikunja_share", action="remove_user", project_id=1, username="..")
    assert "needs approval" in embedded.use("vikunja_api_read", path="v2/admin/users")
    assert not vikunja.requests


def test_failures_say_what_to_do_and_show_in_the_state(embedded, vikunja):
    def told(*answers):
        vikunja.next_answers = list(answers)
        return embedded.use("vikunja_edit_tasks", action="create", project_id=1, title="x")

    vikunja.token = "another"
    assert "wrong or has expired" in told()
    assert "refuses the token" in problem(embedded)
    vikunja.token = TOKEN
    assert "lacks the permission for PUT /v1/projects/1/tasks" in told(Answer({"code": 11}, 401))
    assert not problem(embedded)
    limited = Answer({"message": "Too Many Requests"}, 429, {"X-RateLimit-Reset": int(time.time()) + 999})
    assert re.search(r"Try again in \d{3} s", told(limited))
    assert "rate limit" in problem(embedded)
    assert "(HTTP 404, code 3001): No such project" in told(Answer({"code": 3001, "message": "No such project"}, 404))
    assert not problem(embedded)
    assert "may have been made" in told(Answer(b"<html>", 502))
    assert "check the setting url" in told(Answer(b"<html>"))
    assert "over 8 MiB" in told(Answer(b" " * (9 << 20)))
    with CannedServer() as elsewhere:
        assert "redirects" in told(Answer(status=302, headers={"Location": elsewhere.url}))
        assert not elsewhere.requests
    vikunja.requests.clear()
    assert "may have been made" in told(HANG_UP)
    assert len(vikunja.requests) == 1
    vikunja.next_answers = [Answer({"code": 11}, 401)]
    assert "no API token" in embedded.use("vikunja_notifications", action="subscribe", entity="task", entity_id=1)
    vikunja.next_answers = [Answer({"message": "Not Found"}, 404)]
    assert "licence" in embedded.use("vikunja_track_time", action="stop")


def test_a_dead_server_shows_in_the_state(embedded, vikunja):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        embedded.configure("vikunja", url=f"http://127.0.0.1:{unheard.getsockname()[1]}")
        try:
            assert "cannot be reached" in embedded.use("vikunja_read_tasks", action="list")
            assert "cannot be reached" in problem(embedded)
        finally:
            embedded.configure("vikunja", url=f"{vikunja.url}/todo")
