"""Long polling and sending, through aiogram."""

import asyncio
import html
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import aiohttp
from aiogram import Bot, exceptions, types
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.methods import TelegramMethod
from aiogram.utils.token import TokenValidationError

from wakeful_sdk import Media, ToolError, UndeliverableError
from wakeful_sdk.chat import (
    Attachment,
    Chat,
    Incoming,
    Markup,
    Passage,
    Place,
    Platform,
    RateLimitedError,
    label_of,
    render,
)

from .updates import incoming_of, update_of

_HTML = Markup(
    escape=partial(html.escape, quote=False),
    bold="<b>{text}</b>",
    code="<code>{text}</code>",
    block="<pre>{text}</pre>",
    link='<a href="{url}">{text}</a>',
)
_ENTITIES = {"bold": "bold", "code": "code", "block": "pre"}
_NO_PREVIEW = types.LinkPreviewOptions(is_disabled=True)
_POLL_S = 50
_OFFSET_KEPT_S = 2 * 86_400  # updates are kept for one day, and after a quiet week their ids start anywhere
_PHOTO_TYPES, _PHOTO_LIMIT_BYTES = ("image/jpeg", "image/png", "image/webp"), 10_000_000
_TRANSFER_TIMEOUT_S = 110


class _GetUpdates(TelegramMethod[list[dict[str, Any]]]):
    """aiogram's own parses a batch as one, so a single odd update would block all that follow."""

    __returning__ = list[dict[str, Any]]
    __api_method__ = "getUpdates"

    offset: int | None
    timeout: int
    allowed_updates: list[str]


class Telegram(Platform):
    """Telegram as a chat platform."""

    text_limit = 4096
    download_limit_bytes = 20 * 1024 * 1024

    def __init__(self, token: str, url: str) -> None:
        try:
            self._bot = Bot(token.strip(), AiohttpSession(api=TelegramAPIServer.from_base(url)))
        except TokenValidationError:
            raise ToolError("the token is not of the form 123456:ABC, as @BotFather gives it") from None

    async def listen(self, chat: Chat) -> None:
        with _explained():
            me, mark = await self._bot.get_me(), f"offset of {self._bot.id}"
            with suppress(exceptions.TelegramRetryAfter):
                commands = [types.BotCommand(command=name, description=what) for name, what in Chat.commands.items()]
                await self._bot.set_my_commands(commands)
            wait_s = 0  # so that it is known at once to work
            while True:
                offset, noted_at = chat.marks.get(mark, (None, 0))
                poll = _GetUpdates(
                    offset=offset if time.time() - noted_at < _OFFSET_KEPT_S else None,
                    timeout=wait_s,
                    allowed_updates=["message", "callback_query"],
                )
                updates, wait_s = await self._bot(poll, request_timeout=_POLL_S + 15), _POLL_S
                chat.connected()
                await self._take_all(chat, updates, me)
                if updates:
                    with chat.reading():
                        chat.marks.set(mark, (updates[-1]["update_id"] + 1, time.time()))

    async def send_text(self, to: Place, text: str, choices: Sequence[str], key: str) -> None:
        send = partial(self._bot.send_message, **_address_of(to), link_preview_options=_NO_PREVIEW)
        with _explained():
            try:
                await send(text=render(text, _HTML), parse_mode="HTML")
            except exceptions.TelegramBadRequest:
                await send(text=text)

    async def send_question(self, to: Place, part: Sequence[Passage], choices: Sequence[str], key: str) -> None:
        """Entities mark the arguments, so there is no markup for them to break out of."""
        text, entities = "", []
        for each in part:
            if each.style != "text":
                offset, length = self.measure(text), self.measure(each.text)
                entities.append(types.MessageEntity(type=_ENTITIES[each.style], offset=offset, length=length))
            text += each.text
        buttons = [types.InlineKeyboardButton(text=label_of(each), callback_data=each) for each in choices]
        rows = [buttons[start : start + 2] for start in range(0, len(buttons), 2)]  # a phone cuts four labels short
        with _explained():
            await self._bot.send_message(
                **_address_of(to),
                text=text,
                entities=entities,
                link_preview_options=_NO_PREVIEW,
                reply_markup=types.InlineKeyboardMarkup(inline_keyboard=rows) if rows else None,
            )

    async def send_file(self, to: Place, media: Media, key: str) -> None:
        file = types.BufferedInputFile(media.data, media.name or "file")
        options: dict[str, Any] = _address_of(to) | {"request_timeout": _TRANSFER_TIMEOUT_S}
        with _explained():
            if media.mime in _PHOTO_TYPES and len(media.data) <= _PHOTO_LIMIT_BYTES:
                with suppress(exceptions.TelegramBadRequest):  # too long or too wide for a photo
                    await self._bot.send_photo(photo=file, **options)
                    return
            await self._bot.send_document(document=file, **options)

    async def download(self, attachment: Attachment) -> bytes:
        with _explained():
            file = await self._bot.download(attachment.source, timeout=_TRANSFER_TIMEOUT_S)
        return file.read() if file else b""

    async def show_typing(self, message: Incoming, is_on: bool) -> None:
        if is_on:
            await self._bot.send_chat_action(action="typing", **_address_of(message.place))

    async def _take_all(self, chat: Chat, updates: list[dict[str, Any]], me: types.User) -> None:
        """Each sender's in order, and the senders side by side."""
        by_sender: dict[str, list[tuple[Incoming, types.CallbackQuery | None]]] = {}
        for raw in updates:
            with chat.reading():
                if message := incoming_of(update := update_of(raw), me):
                    by_sender.setdefault(message.place.account, []).append((message, update.callback_query))
        await asyncio.gather(*(self._take(chat, messages) for messages in by_sender.values()))

    async def _take(self, chat: Chat, messages: list[tuple[Incoming, types.CallbackQuery | None]]) -> None:
        for message, press in messages:
            await chat.receive(message)
            if press:
                await self._acknowledge(press)

    async def _acknowledge(self, press: types.CallbackQuery) -> None:
        with suppress(exceptions.TelegramAPIError):  # it only ends the button's spinner
            await self._bot.answer_callback_query(press.id)
        if question := press.message:
            with suppress(exceptions.TelegramAPIError):  # with no markup, the buttons go
                await self._bot.edit_message_reply_markup(chat_id=question.chat.id, message_id=question.message_id)


def _address_of(place: Place) -> dict[str, Any]:
    return {"chat_id": place.group or place.account, "message_thread_id": int(place.thread) if place.thread else None}


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except exceptions.TelegramRetryAfter as error:
        raise RateLimitedError(error.retry_after) from None
    except (exceptions.TelegramUnauthorizedError, exceptions.TelegramNotFound):
        raise ToolError("Telegram refuses the token; get a new one from @BotFather") from None
    except exceptions.TelegramConflictError as error:
        raise ToolError(f"another program, or a webhook, takes this bot's messages: {error.message}") from None
    except (
        exceptions.TelegramBadRequest,
        exceptions.TelegramForbiddenError,
        exceptions.TelegramEntityTooLarge,
        exceptions.TelegramMigrateToChat,
    ) as error:
        raise UndeliverableError(f"Telegram refused: {error.message}") from None
    except (exceptions.AiogramError, aiohttp.ClientError) as error:  # whose words may hold the token
        raise ToolError(f"Telegram cannot be reached ({type(error).__name__})") from None
