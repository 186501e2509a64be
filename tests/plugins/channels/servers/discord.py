"""Discord's REST API, gateway and CDN: sessions that resume, history in pages, nonces, limits and signed addresses."""

import asyncio
import itertools
import json
import re
import time
import zlib
from dataclasses import dataclass, field
from typing import ClassVar

from aiohttp import web

from tests.plugins.channels.servers.chat import ChatService, File, Loopback, Sent

TOKEN = "a-token.for.the-tests"
BOT = {"id": "7000", "username": "wakeful", "discriminator": "0", "avatar": None, "bot": True}
GUILD, ROLE, HIDDEN, QUIET, PRIVATE_THREAD = "500", "501", "502", "503", "504"
_GUILD_MESSAGES, _DIRECT_MESSAGES, _MESSAGE_CONTENT = 1 << 9, 1 << 12, 1 << 15


class RefusalError(Exception):
    """A status, Discord's code, and its words."""


@dataclass
class Session:
    id: str
    intents: int
    events: list = field(default_factory=list)

    async def deliver(self, socket, send, sequence):
        while not socket.closed:
            for name, data in self.events[sequence:]:
                await send(0, data, t=name, s=(sequence := sequence + 1))
            await asyncio.sleep(0.02)


class Discord(Loopback, ChatService):
    plugin, owner, guest, stranger, group, thread = "discord", "101", "102", "103", "600", "601"
    features: ClassVar = {"groups", "threads", "typing", "buttons", "quotes", "voice", "commands"}
    wrong_settings: ClassVar = {"token": "another.token.altogether"}

    def __init__(self):
        super().__init__()
        self.identifies, self.resumes, self.heartbeats, self.sessions_left = 0, 0, 0, 1000
        self.allows_token = self.allows_content = True  # on the gateway
        self.loses_next_receipt, self.blocked = False, set()
        self.unacknowledged, self.history_reads, self.contents = {}, [], []
        self._channels = {
            self.group: {"type": 0},
            HIDDEN: {"type": 0},
            QUIET: {"type": 0},
            self.thread: {"type": 11, "parent_id": self.group},
            PRIVATE_THREAD: {"type": 12, "parent_id": self.group},
        } | {_dm_of(each): {"type": 1} for each in (self.owner, self.guest, self.stranger)}
        self._history = {channel: [] for channel in self._channels}
        self._files, self._nonces, self._commands, self._count = {}, {}, {}, itertools.count()
        self._session = self._socket = None
        self._paused_until = self._identified_at = float("-inf")
        for channel in (_dm_of(self.owner), self.group, QUIET):
            self._store(channel, _user(self.owner), id=self._snowflake(age_s=5), content="<@7000> from before")

    @property
    def settings(self):
        return {"token": TOKEN, "url": f"{self.url}/api/v10"}

    def routes(self):
        return [
            web.route("*", "/api/v10/{path:.*}", self._serve),
            web.get("/gateway", self._gateway),
            web.get("/attachments/{id}", self._download),
        ]

    def say(self, account, text, *, group=None, thread=None, mention=True, files=(), link=None, **fields):
        """`link` makes a file's first address from its id."""
        attachments = []
        for file in files:
            self._files[file_id := self._snowflake()] = file
            about = {"id": file_id, "filename": file.name, "content_type": file.mime}
            attachments.append(
                about | {"size": file.claimed_bytes or len(file.data), "url": (link or self.link)(file_id)}
            )
        fields |= {"attachments": attachments, "flags": 1 << 13 if any(each.is_voice for each in files) else 0}
        fields |= {"content": f"<@7000> {text}", "mentions": [BOT]} if group and mention else {"content": text}
        self._publish(self._store(thread or group or _dm_of(account), _user(account), **fields))

    def begin_thread(self, about):
        thread = self._store(self.group, _user("104"), content=about, attachments=[])["id"]
        self._channels[thread], self._history[thread] = {"type": 11, "parent_id": self.group, "name": about[:9]}, []
        return thread

    def link(self, file_id, lasts_s=86_400):
        return f"{self.url}/attachments/{file_id}?ex={int(time.time() + lasts_s):x}"

    def reply(self, account, sent, text):
        self.say(account, text, type=19, referenced_message={"author": BOT, "content": sent.content})

    def forward(self, account, text):
        self.say(account, "", message_snapshots=[{"message": {"content": text}}])

    def press(self, account, sent, command):
        assert command in sent.buttons
        self._pressed = sent
        self._interact(account, 3, {"custom_id": command, "component_type": 2})

    def command(self, account, line, group=None):
        name, _, rest = line[1:].partition(" ")
        options = self._commands[name]["options"]
        given = [{"name": options[0]["name"], "type": 3, "value": rest}] if rest else []
        self._interact(account, 2, {"id": "1", "name": name, "type": 1, "options": given}, group)

    def send_malformed(self):
        self._dispatch("MESSAGE_CREATE", {"id": "none", "author": []})

    def close_gateway(self, code, *, ends_session=False):
        async def close():
            self._session = None if ends_session else self._session
            await self._socket.close(code=code)

        self.run(close())

    def _snowflake(self, age_s=0):
        return str(int((time.time() - age_s) * 1000 - 1_420_070_400_000) << 22 | next(self._count))

    def _store(self, channel, author, **fields):
        message = {"id": self._snowflake(), "channel_id": channel, "author": author, "type": 0} | fields
        self._history[channel].append(message)
        return message

    def _publish(self, message):
        in_guild = self._channels[message["channel_id"]]["type"] != 1
        if message["channel_id"] != HIDDEN:
            data = message | {"guild_id": GUILD} if in_guild else message
            self._dispatch("MESSAGE_CREATE", data, _GUILD_MESSAGES if in_guild else _DIRECT_MESSAGES)

    def _interact(self, account, kind, data, group=None):
        self.unacknowledged[interaction := self._snowflake()] = kind, time.monotonic()
        who = {"guild_id": GUILD, "member": {"user": _user(account)}} if group else {"user": _user(account)}
        about = {"id": interaction, "token": "t", "type": kind, "data": data, "channel_id": group or _dm_of(account)}
        self._dispatch("INTERACTION_CREATE", about | who)

    def _dispatch(self, name, data, intent=0):
        """With no session, nobody ever gets it."""
        if (session := self._session) and session.intents & intent == intent:
            session.events.append((name, data))

    async def _gateway(self, request):
        if self.is_down:
            return web.Response(status=503)
        socket, deflate, pump = web.WebSocketResponse(), zlib.compressobj(), None
        await socket.prepare(request)

        async def send(op, data=None, **rest):
            text = json.dumps({"op": op, "d": data, **rest})
            if request.query.get("compress") == "zlib-stream":
                await socket.send_bytes(deflate.compress(text.encode()) + deflate.flush(zlib.Z_SYNC_FLUSH))
            else:
                await socket.send_str(text)

        await send(10, {"heartbeat_interval": 1000})
        try:
            async for frame in socket:
                op, data = (payload := frame.json())["op"], payload["d"]
                if op == 1:
                    self.heartbeats += 1
                    await send(11)
                elif data["token"] != TOKEN or not self.allows_token:
                    await socket.close(code=4004)
                elif op == 2 and data["intents"] & _MESSAGE_CONTENT and not self.allows_content:
                    await socket.close(code=4014)
                elif self._identify(data) if op == 2 else self._resume(data):
                    self._socket = socket
                    pump = asyncio.create_task(self._session.deliver(socket, send, data.get("seq", 0)))
                else:
                    await send(9, False)
        finally:
            if pump:
                pump.cancel()
        return socket

    def _identify(self, data):
        self.sessions_left -= 1
        if self.sessions_left < 0:
            self.violations.append("the day's sessions were used up, so the token would be reset")
        if time.monotonic() - self._identified_at < 5:
            return False
        self._identified_at, session = time.monotonic(), Session(self._snowflake(), data["intents"])
        ready = {"session_id": session.id, "user": BOT, "guilds": [{"id": GUILD, "unavailable": True}]}
        session.events.append(("READY", ready | {"resume_gateway_url": self._gateway_url}))
        self._session, self.identifies = session, self.identifies + 1
        return True

    def _resume(self, data):
        if is_known := self._session and self._session.id == data["session_id"]:
            self.resumes += 1
            self._dispatch("RESUMED", {})
        return is_known

    @property
    def _gateway_url(self):
        return f"{self.url.replace('http', 'ws')}/gateway"

    async def _serve(self, request):
        path = request.match_info["path"].split("/")
        if self.is_down:
            self.refused += (request.method, path[-1]) == ("POST", "messages")
            return web.Response(status=503, text="upstream connect error")
        try:
            if request.headers.get("Authorization") != f"Bot {TOKEN}":
                raise RefusalError(401, 0, "401: Unauthorized")
            answer = await self._answer(request, path)
            return web.Response(status=204) if answer is None else _json(answer)
        except RefusalError as refusal:
            status, code, words = refusal.args
            if status == 429:
                return _json({"message": words, "retry_after": 1.0, "global": False}, 429, {"Retry-After": "1"})
            return _json({"code": code, "message": words}, status)

    async def _answer(self, request, path):
        match request.method, *path:
            case "GET", "users", "@me":
                return BOT
            case "GET", "oauth2", "applications", "@me":
                about = {"id": "7001", "name": "Wakeful", "description": "", "icon": None, "verify_key": ""}
                return about | {"bot_public": False, "bot_require_code_grant": False, "owner": _user(self.owner)}
            case "GET", "gateway", "bot":
                limit = {"total": 1000, "remaining": self.sessions_left, "reset_after": 86_400_000}
                return {"url": self._gateway_url, "shards": 1, "session_start_limit": limit | {"max_concurrency": 1}}
            case "PUT", "applications", "7001", "commands":
                self._commands = {each["name"]: each for each in await request.json()}
                return list(self._commands.values())
            case "POST", "interactions", interaction, "t", "callback":
                return self._acknowledge(interaction, await request.json())
            case "POST", "users", "@me", "channels":
                return self._channel(_dm_of((await request.json())["recipient_id"]))
        return await self._answer_about_places(request, path)

    async def _answer_about_places(self, request, path):
        match request.method, *path:
            case "GET", "guilds", _, "roles":
                return [{"id": GUILD}, {"id": ROLE, "tags": {"bot_id": BOT["id"]}}]
            case "GET", "guilds", _, "channels":
                return [self._channel(each) for each in (self.group, HIDDEN, QUIET)]
            case "GET", "guilds", _, "threads", "active":
                return {"threads": [self._channel(each) for each in (self.thread, PRIVATE_THREAD)], "members": []}
            case method, "channels", channel, *rest if self._channel(channel):
                if channel == HIDDEN:
                    raise RefusalError(403, 50001, "Missing Access")
                return await self._answer_in(channel, request, [method, *rest])
        self.violations.append(f"there is no {request.method} {request.path}")
        raise RefusalError(404, 0, "404: Not Found")

    async def _answer_in(self, channel, request, route):
        match route:
            case ["GET"]:
                return self._channel(channel)
            case "POST", "typing":
                return self.typing.append(channel)
            case "POST", "messages":
                return await self._create(channel, request)
            case "GET", "messages":
                self.history_reads.append(channel)
                before, limit = int(request.query.get("before", 2**64)), int(request.query.get("limit", 50))
                assert limit <= 100
                return [each for each in reversed(self._history[channel]) if int(each["id"]) < before][:limit]
            case "GET", "messages", wanted:
                if not (message := next((each for each in self._history[channel] if each["id"] == wanted), None)):
                    raise RefusalError(404, 10008, "Unknown Message")
                return message | {"attachments": [it | {"url": self.link(it["id"])} for it in message["attachments"]]}

    def _channel(self, channel):
        if channel not in self._channels:
            raise RefusalError(404, 10003, "Unknown Channel")
        last = self._history[channel][-1]["id"] if self._history[channel] else None
        return self._channels[channel] | {"id": channel, "last_message_id": last}

    def _acknowledge(self, interaction, body):
        kind, made_at = self.unacknowledged.pop(interaction)
        if body["type"] not in ((4, 5) if kind == 2 else (4, 5, 6, 7)):
            self.violations.append("an interaction got the wrong kind of response")
        if body["type"] == 7:
            self._pressed.buttons = body["data"]["components"]
            if body["data"].keys() & {"content", "flags"}:
                self.violations.append("an edit could bring previews back")
        if time.monotonic() - made_at > 3:
            raise RefusalError(404, 10062, "Unknown interaction")

    async def _create(self, channel, request):
        if request.content_type == "application/json":
            body, files = await request.json(), []
        else:
            form = await request.post()
            body, upload = json.loads(form["payload_json"]), form["files[0]"]
            files = [File(upload.filename, upload.content_type, upload.file.read())]
        self._check(channel, body, files)
        if body.get("enforce_nonce") and body["nonce"] in self._nonces:
            return self._nonces[body["nonce"]]
        about, content = self._channels[channel], body.get("content", "")
        sent = Sent(channel[1:] if about["type"] == 1 else channel, _shown(content), files)
        if about["type"] == 11:
            sent.to, sent.thread = about["parent_id"], channel
        sent.buttons = [each["custom_id"] for row in body.get("components", []) for each in row["components"]]
        sent.labels = [each["label"] for row in body.get("components", []) for each in row["components"]]
        sent.content = content
        self.contents.append(content)
        self.sent.append(sent)
        self._nonces[body["nonce"]] = message = self._store(channel, BOT, content=content)
        self._publish(message)
        if self.loses_next_receipt:
            self.loses_next_receipt = False
            raise RefusalError(502, 0, "Bad Gateway")
        return message

    def _check(self, channel, body, files):
        content = body.get("content", "")
        broken = {
            "it sent during a rate limit": time.monotonic() < self._paused_until,
            "a text was empty or too long": len(content) > 2000 or not (content.strip() or files),
            "a nonce was too long": len(body["nonce"]) > 25,
            "people could be pinged": body.get("allowed_mentions", {}).get("parse") != [],
            "links would be fetched for a preview": not body.get("flags", 0) & 4,
            "a file was too large": any(len(each.data) > 10 * 2**20 for each in files),
        }
        if problems := [problem for problem, is_so in broken.items() if is_so]:
            self.violations += problems
            raise RefusalError(400, 50035, "Invalid Form Body")
        if self.limits_next_send:
            self.limits_next_send, self._paused_until = False, time.monotonic() + 1
            raise RefusalError(429, 0, "You are being rate limited.")
        if channel in map(_dm_of, self.blocked):
            raise RefusalError(403, 50007, "Cannot send messages to this user")

    async def _download(self, request):
        self.downloads += 1
        if "Authorization" in request.headers:
            self.violations.append("the token was sent to the CDN")
        if "moved" in request.query:
            raise web.HTTPFound(request.query["moved"])
        if int(request.query["ex"], 16) < time.time():
            return web.Response(status=404, text="This content is no longer available.")
        return web.Response(body=self._files[request.match_info["id"]].data)


def _shown(content):
    """Escapes work only outside code, and any three backticks end a block. Spoilers and masked links hide text."""
    markup = r"\\([^\w\s]|_)|```\w*\n(.*?)\n?```|`([^`]+)`|\*\*(.+?)\*\*|\|\|.+?\|\||\[([^]]+)\]\(http\S+\)"
    return re.sub(markup, lambda found: "".join(found.groups("")), content, flags=re.DOTALL)


def _json(value, status=200, headers=None):
    """discord.py wants this type with no charset, and takes a 429 without `Via` for Cloudflare's."""
    headers = {"Content-Type": "application/json", "Via": "1.1 google"} | (headers or {})
    return web.Response(body=json.dumps(value).encode(), status=status, headers=headers)


def _dm_of(account):
    return f"9{account}"


def _user(account):
    return {"id": account, "username": f"user{account}", "discriminator": "0", "avatar": None}
