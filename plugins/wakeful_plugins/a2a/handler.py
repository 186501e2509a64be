"""A2A's methods. The library's own handler runs tasks itself, and would lose them when this process ends."""

from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import NoReturn

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers.request_handler import RequestHandler
from a2a.types import Task, TaskState
from a2a.utils import errors
from a2a.utils.proto_utils import validate_proto_required_fields
from a2a.utils.task import ListTasksCursor, decode_list_tasks_cursor, encode_list_tasks_cursor, validate_page_size

from .inputs import STATES, Inputs
from .store import Entry

_OPEN = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)
_BLOCKING_LIMIT_S = 600
_STOPPING_LIMIT_S = 10
_QUEUED_POLL_S, _WORKING_POLL_S = 0.5, 30  # a wait ends early when the task ends, but not when it starts
_PAGE_SIZE = 50


class Handler(RequestHandler):
    """Answers A2A's methods from Wakeful's inputs."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs

    async def on_message_send(self, params: types.SendMessageRequest, context: ServerCallContext) -> Task:
        entry = await self._accept(params, context)
        return await self._inputs.task(entry, 0 if params.configuration.return_immediately else _BLOCKING_LIMIT_S)

    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        entry = await self._accept(params, context)
        # Every stream has one shape, even if the task has ended already.
        first = Task(id=entry.id, context_id=entry.context_id, status={"state": TaskState.TASK_STATE_SUBMITTED})
        async for event in self._events(entry, first):
            yield event

    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        entry = self._inputs.find(context.user.user_name, params.id)
        if (task := await self._inputs.task(entry)).status.state not in _OPEN:
            raise errors.UnsupportedOperationError("The task has ended. Get it instead.")
        async for event in self._events(entry, task):
            yield event

    async def on_get_task(self, params: types.GetTaskRequest, context: ServerCallContext) -> Task:
        return await self._inputs.task(self._inputs.find(context.user.user_name, params.id))

    async def on_cancel_task(self, params: types.CancelTaskRequest, context: ServerCallContext) -> Task:
        entry = self._inputs.find(context.user.user_name, params.id)
        await self._inputs.stop(entry)
        task = await self._inputs.task(entry, _STOPPING_LIMIT_S)
        if task.status.state not in (*_OPEN, TaskState.TASK_STATE_CANCELED):
            raise errors.TaskNotCancelableError("The task has ended.")
        return task

    async def on_list_tasks(
        self, params: types.ListTasksRequest, context: ServerCallContext
    ) -> types.ListTasksResponse:
        validate_page_size(size := params.page_size if params.HasField("page_size") else _PAGE_SIZE)
        entries = [
            each
            for each in await self._inputs.since(context.user.user_name, params.status_timestamp_after.ToMilliseconds())
            if params.context_id in ("", each.context_id)
            and params.status in (TaskState.TASK_STATE_UNSPECIFIED, STATES[each.status])
        ]
        page = types.ListTasksResponse(page_size=size, total_size=len(entries))
        if params.page_token:
            if not (last := decode_list_tasks_cursor(params.page_token)):
                raise errors.InvalidParamsError("That is no pageToken of this agent's.")
            entries = [each for each in entries if _cursor(each).sort_key() < last.sort_key()]
        for entry in entries[:size]:
            with suppress(errors.TaskNotFoundError):
                page.tasks.append(await self._inputs.task(entry))
        if len(entries) > size:
            page.next_page_token = encode_list_tasks_cursor(_cursor(entries[size - 1]))
        return page

    async def on_get_extended_agent_card(self, params: object, context: ServerCallContext) -> NoReturn:
        raise errors.UnsupportedOperationError("There is only the public card.")

    async def _refuse_push(self, params: object, context: ServerCallContext) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_create_task_push_notification_config = on_get_task_push_notification_config = _refuse_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _refuse_push

    async def _accept(self, params: types.SendMessageRequest, context: ServerCallContext) -> Entry:
        validate_proto_required_fields(params)
        if params.configuration.HasField("task_push_notification_config"):
            raise errors.PushNotificationNotSupportedError
        return await self._inputs.accept(context.user.user_name, params.message)

    async def _events(self, entry: Entry, task: Task) -> AsyncGenerator[Event]:
        yield task
        while (state := task.status.state) in _OPEN:
            is_queued = state == TaskState.TASK_STATE_SUBMITTED
            task = await self._inputs.task(entry, _QUEUED_POLL_S if is_queued else _WORKING_POLL_S)
            for artifact in task.artifacts:
                yield types.TaskArtifactUpdateEvent(
                    task_id=task.id, context_id=task.context_id, artifact=artifact, last_chunk=True
                )
            if task.status.state != state:
                yield types.TaskStatusUpdateEvent(task_id=task.id, context_id=task.context_id, status=task.status)


def _cursor(entry: Entry) -> ListTasksCursor:
    return ListTasksCursor(entry.seen_at_ms * 1_000_000, entry.id)
