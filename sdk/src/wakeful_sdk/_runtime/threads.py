"""A thread starts with an empty context. Work that a guest's call hands to one would then count as the owner's."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from wakeful_sdk._api.host import CallContext, call_context


def carry_call_context_into_threads() -> None:
    start, submit = threading.Thread.start, ThreadPoolExecutor.submit

    def start_within(thread: threading.Thread) -> None:
        thread.run = partial(_within, call_context.get(), thread.run)  # type: ignore[method-assign, assignment]
        start(thread)

    def submit_within(pool: ThreadPoolExecutor, job: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return submit(pool, _within, call_context.get(), partial(job, *args, **kwargs))

    threading.Thread.start = start_within  # type: ignore[method-assign, assignment]
    ThreadPoolExecutor.submit = submit_within  # type: ignore[method-assign, assignment]


def _within(context: CallContext, work: Callable[[], object]) -> object:
    call_context.set(context)
    return work()
