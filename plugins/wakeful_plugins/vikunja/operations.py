"""What the tools can do. In version 1 of the API, PUT creates and POST updates; in version 2 it is the reverse."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Operation:
    route: str  # a method and a path, whose {names} are parameters
    takes: str = ""  # the other parameters, of which those with ! are required
    keeps: Literal["", "object", "listed"] = ""  # where to read what the update would otherwise wipe
    filter_in: str = ""  # the body's field that holds `filter`
    fixed: dict[str, Any] = field(default_factory=dict)
    is_file: bool = False
    is_undoable: bool = False  # it carries no text to anyone, and another action takes it back

    @property
    def in_path(self) -> list[str]:
        return re.findall(r"{(\w+)}", self.route)

    @property
    def required(self) -> list[str]:
        return self.in_path + [name[:-1] for name in self.takes.split() if name.endswith("!")]

    @property
    def optional(self) -> list[str]:
        return [name for name in self.takes.split() if not name.endswith("!")]


@dataclass(frozen=True)
class Group:
    """One tool."""

    kind: Literal["read", "write", "sensitive"]
    title: str
    summary: str
    actions: dict[str, Operation]


_TASK, _PROJECT, _TEAM = "/v1/tasks/{task_id}", "/v1/projects/{project_id}", "/v1/teams/{team_id}"
_VIEW = _PROJECT + "/views/{view_id}"
_BUCKET = _VIEW + "/buckets/{bucket_id}"
_FIND = "search filter sort_by page"
_OF_TASK = (
    "description done due_date start_date end_date reminders priority percent_done repeat_after repeat_mode "
    "hex_color is_favorite"
)
_OF_PROJECT = "description identifier hex_color is_favorite"

GROUPS = {
    "read_tasks": Group(
        "read",
        "Read tasks in Vikunja",
        "Find, list and read tasks and to-dos in Vikunja: what is due or overdue, a kanban board, comments and "
        "attachments. Lists include finished tasks unless filtered, as in: done = false && due_date < now+7d. Filters "
        "also know priority, labels (in ids) and assignees (in usernames).",
        {
            "list": Operation("GET /v1/tasks", _FIND),
            "list_in_project": Operation(f"GET {_PROJECT}/tasks", _FIND),
            "list_in_view": Operation(f"GET {_VIEW}/tasks", _FIND),
            "get": Operation(f"GET {_TASK}"),
            "get_by_number": Operation(f"GET {_PROJECT}/tasks/by-index/{{index}}"),
            "comments": Operation(f"GET {_TASK}/comments", "page"),
            "attachments": Operation(f"GET {_TASK}/attachments", "page"),
            "download": Operation(f"GET {_TASK}/attachments/{{attachment_id}}", is_file=True),
        },
    ),
    "read_projects": Group(
        "read",
        "Read projects in Vikunja",
        "List and read Vikunja's projects, views, kanban buckets, labels, saved filters, shares and webhooks. A saved "
        "filter is listed as a project whose id is -1 - filter_id.",
        {
            "list": Operation("GET /v1/projects", "search is_archived page"),
            "get": Operation(f"GET {_PROJECT}"),
            "views": Operation(f"GET {_PROJECT}/views"),
            "buckets": Operation(f"GET {_VIEW}/buckets"),
            "labels": Operation("GET /v1/labels", "search page"),
            "saved_filter": Operation("GET /v1/filters/{filter_id}"),
            "assignable_users": Operation(f"GET {_PROJECT}/projectusers", "search"),
            "user_shares": Operation(f"GET {_PROJECT}/users", "page"),
            "team_shares": Operation(f"GET {_PROJECT}/teams", "page"),
            "link_shares": Operation(f"GET {_PROJECT}/shares", "page"),
            "webhooks": Operation(f"GET {_PROJECT}/webhooks", "page"),
            "webhook_events": Operation("GET /v1/webhooks/events"),
        },
    ),
    "read_account": Group(
        "read",
        "Read the account in Vikunja",
        "Read Vikunja's notifications, users, teams, tracked time, imports and version. Time entries are filtered by "
        "task_id, project_id, user_id, start_time and end_time; end_time = null finds a running timer.",
        {
            "me": Operation("GET /v1/user"),
            "server": Operation("GET /v1/info"),
            "notifications": Operation("GET /v1/notifications", "page"),
            "users": Operation("GET /v1/users", "search!"),
            "teams": Operation("GET /v1/teams", "search page"),
            "team": Operation(f"GET {_TEAM}"),
            "time_entries": Operation("GET /v2/time-entries", "filter page"),
            "import_status": Operation("GET /v1/migration/{source}/status"),
            "import_sign_in_link": Operation("GET /v1/migration/{service}/auth"),
        },
    ),
    "edit_tasks": Group(
        "write",
        "Add or change a task in Vikunja",
        "Add, change or complete a task or to-do in Vikunja: due date, reminders, labels, assignees, comments, "
        "subtasks and kanban bucket. An update keeps what is not named. A repeating task that is done moves on.",
        {
            "create": Operation(f"PUT {_PROJECT}/tasks", f"title! {_OF_TASK}"),
            "update": Operation(f"POST {_TASK}", f"title {_OF_TASK} add_to_description project_id", "object"),
            "duplicate": Operation(f"PUT {_TASK}/duplicate"),
            "move_to_bucket": Operation(f"POST {_BUCKET}/tasks", "task_id!", is_undoable=True),
            "label": Operation(f"PUT {_TASK}/labels", "label_id!", is_undoable=True),
            "unlabel": Operation(f"DELETE {_TASK}/labels/{{label_id}}", is_undoable=True),
            "assign": Operation(f"PUT {_TASK}/assignees", "user_id!"),
            "unassign": Operation(f"DELETE {_TASK}/assignees/{{user_id}}"),
            "comment": Operation(f"PUT {_TASK}/comments", "comment!"),
            "edit_comment": Operation(f"POST {_TASK}/comments/{{comment_id}}", "comment!"),
            "relate": Operation(f"PUT {_TASK}/relations", "other_task_id! relation_kind!", is_undoable=True),
            "unrelate": Operation(f"DELETE {_TASK}/relations/{{relation_kind}}/{{other_task_id}}", is_undoable=True),
        },
    ),
    "edit_projects": Group(
        "write",
        "Add or change a project in Vikunja",
        "Create, rename, change or archive Vikunja's projects, views, kanban buckets, labels and saved filters. An "
        "update keeps what is not named.",
        {
            "create": Operation("PUT /v1/projects", f"title! {_OF_PROJECT} parent_project_id"),
            "update": Operation(f"POST {_PROJECT}", f"title {_OF_PROJECT} add_to_description is_archived", "object"),
            "duplicate": Operation(f"PUT {_PROJECT}/duplicate", fixed={"duplicate_shares": False}),
            "create_view": Operation(f"PUT {_PROJECT}/views", "title! view_kind! filter", filter_in="filter"),
            "update_view": Operation(
                f"POST {_VIEW}", "title filter position default_bucket_id done_bucket_id", "object", "filter"
            ),
            "create_bucket": Operation(f"PUT {_VIEW}/buckets", "title! limit position"),
            "update_bucket": Operation(f"POST {_BUCKET}", "title limit position", "listed"),
            "create_label": Operation("PUT /v1/labels", "title! description hex_color"),
            "update_label": Operation("POST /v1/labels/{label_id}", "title description hex_color", "object"),
            "create_filter": Operation("PUT /v1/filters", "title! filter! description", filter_in="filters"),
            "update_filter": Operation(
                "POST /v1/filters/{filter_id}", "title filter description is_favorite", "object", "filters"
            ),
        },
    ),
    "notifications": Group(
        "write",
        "Manage notifications in Vikunja",
        "Mark Vikunja's notifications as read, or subscribe to a task or a project.",
        {
            "mark": Operation("POST /v1/notifications/{notification_id}", "read!", is_undoable=True),
            "mark_all_read": Operation("POST /v1/notifications"),
            "subscribe": Operation("PUT /v1/subscriptions/{entity}/{entity_id}", is_undoable=True),
            "unsubscribe": Operation("DELETE /v1/subscriptions/{entity}/{entity_id}", is_undoable=True),
        },
    ),
    "track_time": Group(
        "write",
        "Track time in Vikunja",
        "Time tracking in Vikunja: start or stop a timer, or log hours worked, on either a task or a project.",
        {
            "start": Operation("POST /v2/time-entries", "task_id project_id note"),
            "stop": Operation("POST /v2/time-entries/timer/stop"),
            "log": Operation("POST /v2/time-entries", "start_time! end_time! task_id project_id note"),
            "update": Operation("PUT /v2/time-entries/{entry_id}", "start_time end_time note", "object"),
        },
    ),
    "delete": Group(
        "sensitive",
        "Delete something in Vikunja",
        "Delete something in Vikunja. A project takes its tasks and subprojects with it.",
        {
            "task": Operation(f"DELETE {_TASK}"),
            "comment": Operation(f"DELETE {_TASK}/comments/{{comment_id}}"),
            "attachment": Operation(f"DELETE {_TASK}/attachments/{{attachment_id}}"),
            "project": Operation(f"DELETE {_PROJECT}"),
            "view": Operation(f"DELETE {_VIEW}"),
            "bucket": Operation(f"DELETE {_BUCKET}"),
            "label": Operation("DELETE /v1/labels/{label_id}"),
            "saved_filter": Operation("DELETE /v1/filters/{filter_id}"),
            "team": Operation(f"DELETE {_TEAM}"),
            "time_entry": Operation("DELETE /v2/time-entries/{entry_id}"),
        },
    ),
    "share": Group(
        "sensitive",
        "Change who has access in Vikunja",
        "Share a Vikunja project with a user, a team or by a public link, and manage teams and their members. A "
        "project that is moved is shared with all who have its new parent.",
        {
            "with_user": Operation(f"PUT {_PROJECT}/users", "username! permission!"),
            "change_user": Operation(f"POST {_PROJECT}/users/{{username}}", "permission!"),
            "remove_user": Operation(f"DELETE {_PROJECT}/users/{{username}}"),
            "with_team": Operation(f"PUT {_PROJECT}/teams", "team_id! permission!"),
            "change_team": Operation(f"POST {_PROJECT}/teams/{{team_id}}", "permission!"),
            "remove_team": Operation(f"DELETE {_PROJECT}/teams/{{team_id}}"),
            "by_link": Operation(f"PUT {_PROJECT}/shares", "permission! name password"),
            "remove_link": Operation(f"DELETE {_PROJECT}/shares/{{share_id}}"),
            "move_project": Operation(f"POST {_PROJECT}", "parent_project_id!", "object"),
            "create_team": Operation("PUT /v1/teams", "name! description"),
            "update_team": Operation(f"POST {_TEAM}", "name description", "object"),
            "add_member": Operation(f"PUT {_TEAM}/members", "username! admin"),
            "toggle_member_admin": Operation(f"POST {_TEAM}/members/{{username}}/admin"),
            "remove_member": Operation(f"DELETE {_TEAM}/members/{{username}}"),
        },
    ),
    "webhooks": Group(
        "sensitive",
        "Change a webhook in Vikunja",
        "Add, change or remove a webhook, by which Vikunja sends a project's events to a URL.",
        {
            "create": Operation(f"PUT {_PROJECT}/webhooks", "target_url! events! secret"),
            "update": Operation(f"POST {_PROJECT}/webhooks/{{webhook_id}}", "events!", "listed"),
            "delete": Operation(f"DELETE {_PROJECT}/webhooks/{{webhook_id}}"),
        },
    ),
    "admin": Group(
        "sensitive",
        "Administer users and projects in Vikunja",
        "Administration of a Vikunja server: all of its user accounts and projects.",
        {
            "overview": Operation("GET /v1/admin/overview"),
            "users": Operation("GET /v1/admin/users", "search page"),
            "projects": Operation("GET /v1/admin/projects", "search page"),
            "create_user": Operation("POST /v1/admin/users", "username! email! password! name skip_email_confirm"),
            "set_admin": Operation("PATCH /v1/admin/users/{user_id}/admin", "is_admin!"),
            "set_status": Operation("PATCH /v1/admin/users/{user_id}/status", "status!"),
            "delete_user": Operation("DELETE /v1/admin/users/{user_id}", "mode"),
            "set_owner": Operation("PATCH /v1/admin/projects/{project_id}/owner", "owner_id!"),
        },
    ),
}
