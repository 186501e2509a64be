"""A question on a terminal, and the letters that answer it."""

import asyncio
import os
import sys
import termios
from contextlib import suppress

from wakeful_cli.approvals import Question, Questions
from wakeful_cli.screen import spelled_out
from wakeful_common.messages import Answer
from wakeful_common.tasks import background

_WORDS: dict[Answer, str] = {"once": "yes", "task": "task", "always": "always", "deny": "no"}


def with_choices(question: Question) -> str:
    choices = [f"  {_WORDS[answer][0]}  {words}" for answer, words in question.choices.items()]
    return "\n".join([question.body, "", *choices])


def prompt_for(question: Question) -> str:
    return f"Allow? [{'/'.join(_WORDS[answer][0] for answer in question.choices)}] "


def answer_in(line: str, question: Question) -> Answer | None:
    typed = line.strip().lower()
    return next((answer for answer in question.choices if typed in (_WORDS[answer], _WORDS[answer][0])), None)


async def answer_meanwhile(questions: Questions) -> None:
    """For a command that waits for one reply. Standard output is left to that."""
    shown, asking = None, None
    async with background() as tasks:
        async for pending in questions.watch():
            if (first := pending[0].id if pending else None) == shown:
                continue
            if asking:
                asking.cancel()
                await asyncio.wait([asking])
            shown, asking = first, tasks.spawn(_ask(pending[0], questions)) if pending else None


async def _ask(question: Question, questions: Questions) -> None:
    if not _has_keyboard():
        elsewhere = f'Answer on the web page, or from another terminal, as in: wakeful ask "/deny {question.id}"'
        print(spelled_out(question.text), elsewhere, sep="\n", file=sys.stderr)
        return
    with suppress(termios.error):
        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed before the question is no answer to it
    print(with_choices(question), file=sys.stderr)
    answer = None
    while answer is None:
        print(prompt_for(question), end="", file=sys.stderr, flush=True)
        line = await _next_line()
        answer = answer_in(line, question) if line else "deny"
    await questions.answer(question, answer)


def _has_keyboard() -> bool:
    with suppress(OSError):
        if os.tcgetpgrp(sys.stdin.fileno()) != os.getpgrp():
            return False  # a background job would be stopped for reading
    return sys.stdin.isatty() and sys.stderr.isatty()


async def _next_line() -> str:
    """Without a thread, which could not be ended when the question is answered elsewhere."""
    loop, is_ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, is_ready.set)
    try:
        await is_ready.wait()
    finally:
        loop.remove_reader(sys.stdin)
    return sys.stdin.buffer.readline().decode(errors="replace")
