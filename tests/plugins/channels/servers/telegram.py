"""The Bot API: offsets, HTML that must parse, limits in UTF-16 units, and flood control."""

import asyncio
import itertools
import json
import time
from typing import ClassVar
from xml.etree import ElementTree

from aiohttp import web

from tests.plugins.channels.servers.chat import ChatService, File, Loopback, Sent

TOKEN = "7000001:a-token-for-the-tests"
BOT = {"id": 7000001, "is_bot": True, "first_name": "Wakeful", "username": "wakeful_bot"}


class RefusalError(Exception):
    pass


class Telegram(Loopback, ChatService):
    plugin, owner, guest, stranger, group, thread = "telegram", "101", "102", "103", "-1009", "77"
    features: ClassVar = {"groups", "threads", "typing", "buttons", "quotes", "voice", "commands"}
    wrong_settings: ClassVar = {"token": TOKEN}  # another would load aiogram a second time

    def __init__(self):
        super().__init__()
        self.refuses_html, self.blocked, self.modes = False, set(), []
        self._updates, self._files, self._commands, self._ids = [], {}, [], itertools.count(500)
        self._paused_until, self.allows_token, self.titles = 0, False, {}

    @property
    def settings(self):
        return {"token": TOKEN, "url": self.url}

    def routes(self):
        return [web.post("/bot{token}/{method}", self._serve), web.get("/file/bot{token}/{id}", self._download)]

    def say(self, account, text, *, group=None, thread=None, mention=True, files=(), **fields):
        text = f"@wakeful_bot {text}" if group and mention else text
        for file in files:
            self._files[file_id := f"file-{next(self._ids)}"] = file
            about = {"file_id": file_id, "file_unique_id": file_id, "file_size": file.claimed_bytes or len(file.data)}
            if file.is_voice:
                fields["voice"] = about | {"duration": 2, "mime_type": file.mime}
            elif file.mime.startswith("image/"):
                fields["photo"] = [about | {"file_id": "thumbnail", "width": 90, "height": 90}]
                fields["photo"].append(about | {"width": 900, "height": 900})
            else:
                fields["document"] = about | {"file_name": file.name, "mime_type": file.mime}
        fields |= {"caption" if files else "text": text} if text else {}
        if thread and "reply_to_message" not in fields:
            created = {"forum_topic_created": {"name": self.titles.get(thread, "Plans"), "icon_color": 1}}
            fields["reply_to_message"] = self._message(group or account, thread) | created
        self._push(message=self._message(group or account, thread) | {"from": _user(account)} | fields)

    def begin_thread(self, about):
        self.titles[thread := str(next(self._ids))] = about
        return thread

    def reply(self, account, sent, text):
        self.say(account, text, reply_to_message=self._message(sent.to) | {"text": sent.text})

    def forward(self, account, text):
        self.say(account, text, forward_origin={"type": "hidden_user", "date": 1, "sender_user_name": "Someone"})

    def press(self, account, sent, command):
        query = {"id": str(next(self._ids)), "from": _user(account), "chat_instance": "1", "data": command}
        self._push(callback_query=query | {"message": self._message(sent.to) | {"message_id": sent.id}})

    def command(self, account, line):
        assert line.split()[0][1:] in self._commands
        self.say(account, line)

    def send_malformed(self):
        self._push(message={"message_id": "none", "chat": []})

    def _push(self, **update):
        self._updates.append({"update_id": next(self._ids), **update})

    def _message(self, chat_id, thread=None):
        chat = {"id": int(chat_id), "type": "supergroup" if chat_id.startswith("-") else "private"}
        topic = {"message_thread_id": int(thread), "is_topic_message": True} if thread else {}
        return {"message_id": next(self._ids), "date": int(time.time()), "chat": chat, "from": BOT, **topic}

    async def _serve(self, request):
        form, method = await request.post(), request.match_info["method"]
        if self.is_down:
            self.refused += method.startswith("send")
            return web.Response(status=502, text="<html>Bad Gateway</html>")
        try:
            if request.match_info["token"] != TOKEN or not self.allows_token:
                raise RefusalError(401, "Unauthorized")
            return web.json_response({"ok": True, "result": await self._answer(method, form)})
        except RefusalError as refusal:
            code, description, *parameters = refusal.args
            body = {"ok": False, "error_code": code, "description": description}
            return web.json_response(body | {"parameters": parameters[0]} if parameters else body, status=code)

    async def _answer(self, method, form):
        match method:
            case "getMe":
                return BOT
            case "getUpdates":
                return await self._poll(int(form.get("offset", 0)), int(form["timeout"]))
            case "getFile":
                return {"file_id": form["file_id"], "file_unique_id": "u", "file_path": form["file_id"]}
            case "setMyCommands":
                self._commands = [each["command"] for each in json.loads(form["commands"])]
            case "sendChatAction":
                self.typing.append(form["chat_id"])
            case "sendMessage" | "sendPhoto" | "sendDocument":
                self.sent.append(self._checked(form, method.removeprefix("send").lower()))
                return self._message(form["chat_id"]) | {"message_id": self.sent[-1].id}
            case "editMessageReplyMarkup" if "reply_markup" not in form:
                next(each for each in self.sent if each.id == int(form["message_id"])).buttons = []
        return True

    async def _poll(self, offset, timeout_s):
        if not self.loses_confirmations:
            for update in [each for each in self._updates if each["update_id"] < offset]:
                self._updates.remove(update)
        end = time.monotonic() + timeout_s
        while True:
            if (due := [each for each in self._updates if each["update_id"] >= offset]) or time.monotonic() > end:
                return due[:100]
            await asyncio.sleep(0.02)

    def _checked(self, form, kind):
        if time.monotonic() < self._paused_until:
            self.violations.append("it sent during a flood wait")
        if self.limits_next_send:
            self.limits_next_send, self._paused_until = False, time.monotonic() + 1
            raise RefusalError(429, "Too Many Requests: retry after 1", {"retry_after": 1})
        if form["chat_id"] in self.blocked:
            raise RefusalError(403, "Forbidden: bot was blocked by the user")
        sent = Sent(form["chat_id"], thread=form.get("message_thread_id"), id=next(self._ids))
        if kind != "message":
            upload = form[form[kind].removeprefix("attach://")]
            sent.files = [File(upload.filename, kind, upload.file.read())]
            return sent
        sent.text = self._parsed(form["text"]) if form.get("parse_mode") == "HTML" else form["text"]
        if not 0 < len(sent.text.strip().encode("utf-16-le")) // 2 <= 4096:
            self.violations.append("a text was empty or too long")
            raise RefusalError(400, "Bad Request: message is too long")
        if not json.loads(form.get("link_preview_options", "{}")).get("is_disabled"):
            self.violations.append("links would be fetched for a preview")
        rows = json.loads(form.get("reply_markup", "{}")).get("inline_keyboard", [])
        sent.buttons = [button["callback_data"] for row in rows for button in row]
        sent.labels = [button["text"] for row in rows for button in row]
        units = sent.text.encode("utf-16-le")
        sent.blocks = [
            units[2 * each["offset"] :][: 2 * each["length"]].decode("utf-16-le")
            for each in json.loads(form.get("entities", "[]"))
            if each["type"] == "pre"
        ]
        self.modes.append(form.get("parse_mode"))
        return sent

    def _parsed(self, text):
        try:
            root = ElementTree.fromstring(f"<b>{text}</b>")
            assert {each.tag for each in root.iter()} <= {"b", "i", "a", "code", "pre"}
        except (ElementTree.ParseError, AssertionError):
            self.violations.append(f"this does not parse: {text[:200]}")
            root = None
        if root is None or self.refuses_html:
            raise RefusalError(400, "Bad Request: can't parse entities")
        return "".join(root.itertext())

    async def _download(self, request):
        self.downloads += 1
        return web.Response(body=self._files[request.match_info["id"]].data)


def _user(account):
    return {"id": int(account), "is_bot": False, "first_name": f"User {account}"}
