"""The Web API, Socket Mode and the file host, for an app that was made from the manifest on the set-up page."""

import asyncio
import itertools
import json
import re
import time
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import ClassVar

from aiohttp import web

from tests.plugins.channels.servers.chat import ChatService, File, Loopback, Sent

BOT_TOKEN, APP_TOKEN, BOT = "xoxb-for-the-tests", "xapp-for-the-tests", "U0BOT"
PAGE = (Path(__file__).parents[4] / "docs/bundled/slack.md").read_text()
MANIFEST = json.loads(PAGE.split("```json")[1].split("```")[0])
SCOPES = {
    "chat.postMessage": "chat:write",
    "chat.update": "chat:write",
    "conversations.open": "im:write",
    "conversations.history": "im:history",
    "conversations.replies": "im:history",
    "files.info": "files:read",
    "files.getUploadURLExternal": "files:write",
    "files.completeUploadExternal": "files:write",
    "reactions.add": "reactions:write",
    "reactions.remove": "reactions:write",
}
PAGE_SIZE = 3  # Slack may give fewer than were asked for
RETRIES = 3


class RefusalError(Exception):
    pass


class Slack(Loopback, ChatService):
    plugin, owner, guest, stranger, group, thread = (
        "slack",
        "U0OWNER",
        "U0GUEST",
        "U0NEW",
        "C0TEAM",
        "1700000000.000100",
    )
    features: ClassVar = {"groups", "threads", "typing", "buttons", "voice", "commands"}
    wrong_settings: ClassVar = {"app_token": "xapp-another-token"}

    def __init__(self):
        super().__init__()
        self.reactions, self.posted, self.unacknowledged, self.connections = set(), [], {}, 0
        self.gives_up = False  # while it does, events are lost, as after their last retry
        self.limits_history = False
        self.errors = {}  # by method: the next answer
        self._history, self._files, self._uploads, self._tickets = [], {}, {}, set()
        self._ids, self._last_us, self._paused_until, self._socket = itertools.count(500), 0, 0, None

    @property
    def settings(self):
        return {"bot_token": BOT_TOKEN, "app_token": APP_TOKEN, "url": f"{self.url}/api"}

    @property
    def typing(self):
        """A reaction stays until the bot removes it, whatever a test clears."""
        return list(self.reactions)

    @typing.setter
    def typing(self, _):
        pass

    def routes(self):
        return [
            web.route("*", "/api/{method}", self._serve),
            web.get("/link", self._link),
            web.get("/files-pri/{id}", self._download),
            web.get("/moved", _moved),
            web.get("/signin", _sign_in),
            web.post("/upload/v1/{id}", self._upload),
        ]

    def say(self, account, text, *, group=None, thread=None, mention=True, files=(), raw=False, **fields):
        """Returns its timestamp. With `raw`, the text is in Slack's own markup."""
        text = text if raw else text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        text = f"<@{BOT}> {text}" if group and mention else text
        if files:
            fields |= {
                "subtype": "file_share",
                "files": [self.host(each) if isinstance(each, File) else each for each in files],
            }
        message = self._keep(group or _direct(account), thread, user=account, text=text, **fields)
        if f"<@{BOT}>" in text and group:
            self._publish("app_mention", message | {"type": "app_mention"})
        self._publish("message.channels" if group else "message.im", message)
        return message["ts"]

    def host(self, file):
        self._files[file_id := f"F{next(self._ids)}"] = file
        return self._about(file_id)

    def forward(self, account, text):
        self.say(account, "", attachments=[{"is_share": True, "author_name": "Someone", "text": text}])

    def press(self, account, sent, command):
        assert MANIFEST["settings"]["interactivity"]["is_enabled"]
        payload = {"type": "block_actions", "user": {"id": account}, "channel": {"id": _direct(sent.to)}}
        payload |= {"message": {"ts": sent.ts}, "actions": [{"type": "button", "value": command}]}
        self._push("interactive", payload | {"trigger_id": self._now()})

    def command(self, account, line, group=None):
        [registered] = MANIFEST["features"]["slash_commands"]
        payload = {"command": registered["command"], "text": line[1:], "trigger_id": self._now()}
        self._push("slash_commands", payload | {"user_id": account, "channel_id": group or _direct(account)})

    def send_malformed(self):
        self._push("events_api", {"event": {"type": "message", "user": self.owner, "channel": [], "ts": "now"}})
        self._push("interactive", None)
        self.run(self._socket.send_str("{not JSON"))

    def ask_to_reconnect(self, reason="refresh_requested"):
        self.run(self._socket.send_json({"type": "disconnect", "reason": reason}))

    def _now(self):
        self._last_us = max(self._last_us + 1, time.time_ns() // 1000)
        return f"{self._last_us // 10**6}.{self._last_us % 10**6:06}"

    def begin_thread(self, about):
        return self._keep(self.group, None, user="U0OTHER", text=about)["ts"]

    def _keep(self, channel, thread, **fields):
        message = {"type": "message", "channel": channel, "ts": self._now(), **fields}
        message |= {"thread_ts": thread} if thread else {}
        for parent in [each for each in self._history if each["ts"] == thread]:
            parent |= {"thread_ts": thread, "latest_reply": message["ts"]}
            message["parent_user_id"] = parent["user"]
        self._history.append(message)
        return dict(message)

    def _about(self, file_id):
        file = self._files[file_id]
        about = {"id": file_id, "name": file.name, "mimetype": file.mime, "size": file.claimed_bytes or len(file.data)}
        clip = {"subtype": "slack_audio", "mimetype": "video/mp4"} if file.is_voice else {}
        return about | clip | {"url_private_download": f"{self.url}/files-pri/{file_id}"}

    def _publish(self, subscription, event):
        if subscription in MANIFEST["settings"]["event_subscriptions"]["bot_events"] and not self.gives_up:
            self._push("events_api", {"type": "event_callback", "event_id": f"Ev{next(self._ids)}", "event": event})

    def _push(self, kind, payload):
        envelope_id = f"envelope-{next(self._ids)}"
        self.unacknowledged[envelope_id] = {"type": kind, "envelope_id": envelope_id, "payload": payload}

    async def _link(self, request):
        if self.is_down or request.query["ticket"] not in self._tickets:
            return web.Response(status=503)
        self._tickets.remove(request.query["ticket"])
        await (socket := web.WebSocketResponse()).prepare(request)
        await socket.send_json({"type": "hello", "num_connections": 1, "connection_info": {"app_id": "A0"}})
        self._socket, self.connections = socket, self.connections + 1
        pump = asyncio.create_task(self._deliver(socket))
        try:
            async for frame in socket:
                if frame.type == web.WSMsgType.TEXT and not self.loses_confirmations:
                    self.unacknowledged.pop(frame.json()["envelope_id"], None)
        finally:
            pump.cancel()
        return socket

    async def _deliver(self, socket):
        """Slack retries by the clock. Here, each new connection gets what has not been acknowledged."""
        offered = set()
        with suppress(ConnectionError):
            while socket is self._socket:
                for envelope_id, envelope in self.unacknowledged.copy().items():
                    if envelope_id not in offered:
                        offered.add(envelope_id)
                        envelope["retry_attempt"] = envelope.get("retry_attempt", -1) + 1
                        if envelope["retry_attempt"] <= RETRIES:
                            await socket.send_json(envelope)
                await asyncio.sleep(0.02)

    async def _serve(self, request):
        method = request.match_info["method"]
        body = await request.json() if request.content_type == "application/json" else await request.post()
        if self.is_down:
            self.refused += method in ("chat.postMessage", "conversations.open")
            return web.Response(status=503, text="<html>Unavailable</html>", content_type="text/html")
        try:
            token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
            if request.headers.get("Authorization") != f"Bearer {token}":
                raise RefusalError("invalid_auth")
            if method in SCOPES and SCOPES[method] not in MANIFEST["oauth_config"]["scopes"]["bot"]:
                raise self._violation("missing_scope")
            if method in self.errors:
                raise RefusalError(self.errors.pop(method))
            return web.json_response({"ok": True, **self._call(method, {**request.query, **body})})
        except RefusalError as refusal:
            limit = {"status": 429, "headers": {"retry-after": "1"}} if str(refusal) == "ratelimited" else {}
            return web.json_response({"ok": False, "error": str(refusal)}, **limit)

    def _call(self, method, form):
        match method:
            case "auth.test":
                return {"user_id": BOT, "bot_id": "B0BOT", "team_id": "T0"}
            case "apps.connections.open":
                self._tickets.add(ticket := str(next(self._ids)))
                return {"url": f"{self.url.replace('http', 'ws')}/link?ticket={ticket}"}
            case "conversations.open":
                return {"channel": {"id": _direct(form["users"])}}
            case "conversations.history" | "conversations.replies":
                return self._page(form)
            case "chat.postMessage" | "chat.update":
                return self._update(form) if method == "chat.update" else self._post(form)
            case "files.info":
                return {"file": self._about(form["file"])}
            case "files.getUploadURLExternal":
                self._uploads[file_id := f"F{next(self._ids)}"] = File(
                    form["filename"], "", b"", False, int(form["length"])
                )
                return {"file_id": file_id, "upload_url": f"{self.url}/upload/v1/{file_id}"}
            case "files.completeUploadExternal":
                self._share(form)
            case "reactions.add" | "reactions.remove":
                self._react(method, form)
            case _:
                raise self._violation("unknown_method")
        return {}

    def _update(self, form):
        [sent] = [each for each in self.sent if getattr(each, "ts", None) == form["ts"]]
        if "://" in sent.text + form["text"]:
            self.violations.append("an edit would unfurl links")
        sent.text, sent.buttons = form["text"], form["blocks"]
        return {}

    def _share(self, form):
        files = [self._uploads.pop(each["id"]) for each in json.loads(form["files"])]
        if any(len(each.data) != each.claimed_bytes for each in files):
            raise self._violation("file_not_found")
        self.sent.append(Sent(self._recipient(form["channel_id"]), files=files, thread=form.get("thread_ts")))

    def _react(self, method, form):
        reaction = (form["channel"], form["timestamp"])
        if (reaction in self.reactions) == (method == "reactions.add"):
            raise RefusalError("already_reacted" if reaction in self.reactions else "no_reaction")
        self.reactions ^= {reaction}

    def _page(self, form):
        if self.limits_history:
            raise RefusalError("ratelimited")
        oldest, latest = Decimal(form.get("oldest", 0)), Decimal(form.get("latest", "Infinity"))
        found = [
            {key: value for key, value in each.items() if key != "channel"}
            for each in self._history
            if each["channel"] == form["channel"]
            and each.get("thread_ts", each["ts"]) == form.get("ts", each["ts"])
            and (
                oldest < Decimal(each["ts"]) < latest
                or each["ts"] == form.get("ts")  # a thread always begins with its parent
                or (form.get("inclusive") == "1" and Decimal(each["ts"]) in (oldest, latest))
            )
        ][:: 1 if "ts" in form else -1]
        start = [each["ts"] for each in found].index(form["cursor"]) if "cursor" in form else 0
        page, rest = found[start : start + PAGE_SIZE], found[start + PAGE_SIZE :]
        more = {"response_metadata": {"next_cursor": rest[0]["ts"]}} if rest else {}
        return {"messages": page, "has_more": bool(rest), **more}

    def _post(self, form):
        if time.monotonic() < self._paused_until:
            self.violations.append("it sent before Retry-After had passed")
        if self.limits_next_send:
            self.limits_next_send, self._paused_until = False, time.monotonic() + 1
            raise RefusalError("ratelimited")
        if form.get("unfurl_links") is not False or form.get("unfurl_media") is not False:
            self.violations.append("links would be unfurled")
        if form.get("link_names") or form.get("parse") == "full":
            self.violations.append("names would ping")
        sent = Sent(self._recipient(form["channel"]), self._shown(form["text"], 4000), thread=form.get("thread_ts"))
        for block in form.get("blocks", []):
            if block["type"] == "rich_text":
                pieces = [piece for each in block["elements"] for piece in each["elements"]]
                if not all(piece["type"] == "text" and piece["text"] for piece in pieces):
                    raise self._violation("invalid_blocks")
                sent.text = "".join(piece["text"] for piece in pieces)
            elif len({each["action_id"] for each in block["elements"]}) < len(block["elements"]):
                raise self._violation("invalid_blocks")
            else:
                sent.buttons = [each["value"] for each in block["elements"]]
                sent.labels = [each["text"]["text"] for each in block["elements"]]
        message = self._keep(form["channel"], sent.thread, user=BOT, bot_id="B0BOT", text=form["text"])
        sent.ts = message["ts"]
        self.posted.append(form["text"])
        self.sent.append(sent)
        self._publish("message.im" if form["channel"].startswith("D") else "message.channels", message)  # an echo
        return {"channel": form["channel"], "ts": message["ts"]}

    def _shown(self, text, limit):
        if not 0 < len(text.encode("utf-16-le")) // 2 <= limit:
            raise self._violation("msg_too_long" if text else "no_text")
        text = re.sub(r"<https?://[^<>|]+\|([^<>]+)>", r"\1", text)
        if re.search(r"[<>]|&(?!amp;|lt;|gt;)", text):
            self.violations.append(f"this is not escaped, and may ping: {text[:200]}")
        return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")

    def _recipient(self, channel):
        if not re.fullmatch("[CDG][A-Z0-9]+", channel):
            raise self._violation("channel_not_found")
        return f"U{channel[1:]}" if channel.startswith("D") else channel

    def _violation(self, error):
        self.violations.append(error)
        return RefusalError(error)

    async def _download(self, request):
        self.downloads += 1
        if request.headers.get("Authorization") != f"Bearer {BOT_TOKEN}":
            raise web.HTTPFound("/signin")
        return web.Response(body=self._files[request.match_info["id"]].data)

    async def _upload(self, request):
        self._uploads[request.match_info["id"]].data = data = await request.read()
        return web.Response(text=f"OK - {len(data)}")


class Elsewhere(Loopback):
    """A server that is not Slack's."""

    def __init__(self):
        self.requests = []

    def routes(self):
        return [web.route("*", "/{path:.*}", self._note)]

    async def _note(self, request):
        self.requests.append(request.headers)
        return web.Response(text="thank you")


def _direct(account):
    return f"D{account[1:]}"


async def _moved(request):
    raise web.HTTPFound(request.query["to"])


async def _sign_in(_):
    return web.Response(text="<html>Sign in</html>", content_type="text/html")
