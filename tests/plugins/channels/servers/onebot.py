"""NapCat's forward WebSocket: no redelivery, history that pages by message id, and files in streamed chunks."""

import asyncio
import base64
import json
import time
import zlib
from collections import defaultdict
from contextlib import suppress
from itertools import count
from typing import ClassVar

from aiohttp import web

from tests.plugins.channels.servers.chat import ChatService, File, Loopback, Sent

TOKEN, ME, OTHER_GROUP = "an-access-token-for-the-tests", 70001, 9002
HEARTBEAT_MS = 1000
_SEND_FAILED = 'EventChecker Failed: NTEvent serviceAndMethod:NodeIKernelMsgService/sendMsg {"result": 120}'
# The parameters that each action needs, and those that it also takes.
_HISTORY = "message_seq count reverseOrder reverse_order parse_mult_msg"
_SCHEMAS = {
    "get_status": ("", ""),
    "get_login_info": ("", ""),
    "get_msg": ("message_id", ""),
    "get_forward_msg": ("message_id", ""),
    "delete_msg": ("message_id", ""),
    "send_private_msg": ("user_id message", ""),
    "send_group_msg": ("group_id message", ""),
    "set_input_status": ("user_id event_type", ""),
    "get_friend_msg_history": ("user_id", _HISTORY),
    "get_group_msg_history": ("group_id", _HISTORY),
    "download_file_stream": ("file", "chunk_size"),
    "download_file_record_stream": ("file", "chunk_size out_format"),
    "upload_private_file": ("user_id file name", ""),
    "upload_group_file": ("group_id file name", "folder folder_id"),
    "get_group_root_files": ("group_id", "file_count"),
    "get_group_files_by_folder": ("group_id", "folder_id file_count"),
    "delete_group_file": ("group_id file_id", ""),
    "get_group_list": ("", ""),
    "get_group_info": ("group_id", ""),
    "get_group_member_list": ("group_id", "no_cache"),
    "_get_group_notice": ("group_id", ""),
    "_send_group_notice": ("group_id content", "pinned confirm_required"),
    "set_group_ban": ("group_id user_id", "duration"),
    "set_group_whole_ban": ("group_id", "enable"),
    "set_group_kick": ("group_id user_id", "reject_add_request"),
    "set_group_card": ("group_id user_id", "card"),
    "set_group_leave": ("group_id", "is_dismiss"),
    "get_friend_list": ("", ""),
    "delete_friend": ("user_id", ""),
    "get_group_system_msg": ("", "count"),
    "set_friend_add_request": ("flag", "approve remark"),
    "set_group_add_request": ("flag", "sub_type approve reason"),
}


class FailureError(Exception):
    pass


def segment(kind, **data):
    return {"type": kind, "data": data}


class OneBot(Loopback, ChatService):
    plugin, owner, guest, stranger, group = "qq", "10001", "10002", "10003", "9001"
    features: ClassVar = {"groups", "typing", "quotes", "voice"}
    wrong_settings: ClassVar = {"token": "another-access-token"}

    def __init__(self):
        super().__init__()
        self.calls, self.connections, self.muted, self.failing_sends = [], 0, set(), 0
        self.is_online, self.posts_strings, self.has_heartbeat = True, False, True
        self._sockets, self._tasks, self._ids = set(), set(), count(1)
        self._history, self._files, self._forwarded = defaultdict(list), {}, []
        self._note(self.owner, None, [segment("text", text="from before the first start")], time=int(time.time()) - 5)

    @property
    def settings(self):
        return {"token": TOKEN, "url": self.url.replace("http", "ws")}

    def routes(self):
        return [web.get("/", self._serve), web.get("/cdn", self._fetched)]

    def say(self, account, text, *, group=None, thread=None, mention=True, files=(), segments=(), **fields):
        parts = [segment("at", qq=str(ME)), segment("text", text=" ")] if group and mention else []
        parts += [*segments, *([segment("text", text=text)] if text else []), *map(self._segment_of, files)]
        self.push(**self._posted(message := self._note(account, group, parts, **fields)))
        return message["message_id"]

    def reply(self, account, sent, text):
        self.say(account, text, segments=[segment("reply", id=str(sent.id))])

    def forward(self, account, text):
        self._forwarded = [self._note("10009", None, [segment("text", text=text)])]
        self.say(account, "", segments=[segment("forward", id="7")])

    def push(self, **event):
        self.run(self._broadcast(json.dumps({"time": int(time.time()), "self_id": ME} | event)))

    def send_malformed(self):
        for frame in ("{not json", "[]", '{"post_type": "message", "message": 7}'):
            self.run(self._broadcast(frame))

    def go_silent(self):
        """Those that are open stay so, but nothing more passes."""
        self._sockets = set()

    def asked(self, action):
        return [params for name, params in self.calls if name == action]

    def last_id(self, chat):
        return self._history[chat][-1]["message_id"]

    def _note(self, account, group, parts, chat=None, **fields):
        message = {
            "post_type": "message_sent" if account == ME else "message",
            "message_type": "group" if group else "private",
            "sub_type": "normal" if group else "friend",
            "message_id": zlib.crc32(str(next(self._ids)).encode()) >> 1,  # a hash, in no order
            "time": int(time.time()),
            "user_id": int(account),
            "sender": {"user_id": int(account), "nickname": f"user {account}", "card": ""},
            "message": parts,
        }
        message |= ({"group_id": int(group)} if group else {}) | fields
        self._history[group or chat or account].append(message)
        return message

    def _posted(self, message):
        return message | {"message": "".join(map(_cq, message["message"]))} if self.posts_strings else message

    def _segment_of(self, file):
        about = {"file_size": str(file.claimed_bytes or len(file.data)), "url": f"{self.url}/cdn?a=1,2&b=[3]"}
        if file.is_voice or file.mime.startswith("image/"):
            self._files[file.name] = file
            return segment("record" if file.is_voice else "image", file=file.name, **about)
        self._files[file_id := f"/uuid-{next(self._ids)}"] = file  # those of a group's files do begin so
        return segment("file", file=file.name, file_id=file_id, **about)

    async def _fetched(self, _):
        self.violations.append("it fetched a URL that an event named")
        return web.Response()

    async def _broadcast(self, frame):
        for socket in list(self._sockets):
            await self._write(socket, frame)

    async def _write(self, socket, frame):
        if socket in self._sockets:
            with suppress(ConnectionError):
                await socket.send_str(frame if isinstance(frame, str) else json.dumps(frame))

    async def _serve(self, request):
        if self.is_down:
            self.refused += 1
            return web.Response(status=502)
        await (socket := web.WebSocketResponse(max_msg_size=50 * 2**20)).prepare(request)
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            await socket.send_json(_response(None, None, 1403, "token验证失败"))
            await socket.close()
            return socket
        self._sockets.add(socket)
        self.connections += 1
        await self._write(socket, _meta("lifecycle", sub_type="connect"))
        beating = asyncio.create_task(self._beat(socket))
        try:
            async for frame in socket:
                if socket in self._sockets:
                    await self._write(socket, await self._respond(socket, **json.loads(frame.data)))
        finally:
            beating.cancel()
            self._sockets.discard(socket)
        return socket

    async def _beat(self, socket):
        while True:
            if self.has_heartbeat:
                status = {"online": self.is_online, "good": True}
                await self._write(socket, _meta("heartbeat", status=status, interval=HEARTBEAT_MS))
            await asyncio.sleep(HEARTBEAT_MS / 1000)

    async def _respond(self, socket, action, params, echo):
        needed, optional = (set(each.split()) for each in _SCHEMAS.get(action, ("", "")))
        if action not in _SCHEMAS or not needed <= params.keys() <= needed | optional:
            self.violations.append(f"{action} with {sorted(params)}")
            return _response(None, echo, 1400 if action in _SCHEMAS else 1404, "不支持的API")
        self.calls.append((action, params))
        try:
            if not action.endswith("_stream"):
                return _response(self._answer(action, params), echo)
            *parts, end = self._stream(params)
            for part in parts:
                await self._write(socket, _response({"type": "stream"} | part, echo))
            return _response({"type": "response"} | end, echo)
        except FailureError as failure:
            return _response(None, echo, 1200, str(failure))

    def _stream(self, params):
        if not (file := self._files.get(params["file"])):
            raise FailureError("Download failed: file not found")
        self.downloads += 1
        data = b"\2#!SILK_V3" if file.is_voice and not params.get("out_format") else file.data
        yield {"data_type": "file_info", "file_name": file.name, "file_size": file.claimed_bytes or len(data)}
        for at in range(0, len(data), 2**16):
            yield {"data_type": "file_chunk", "data": base64.b64encode(data[at : at + 2**16]).decode()}
        yield {"data_type": "file_complete", "total_bytes": len(data)}

    def _answer(self, action, params):
        chat = str(params.get("group_id") or params.get("user_id"))
        match action:
            case "send_private_msg" | "send_group_msg":
                return self._send(chat, "group_id" in params, params["message"])
            case "upload_private_file" | "upload_group_file":
                self.sent.append(Sent(chat, files=[File(params["name"], "", self._decoded(params["file"]))]))
            case "get_friend_msg_history" | "get_group_msg_history":
                return {"messages": [self._posted(each) for each in self._page(self._history[chat], params)]}
            case "get_msg" | "delete_msg":
                every = (each for messages in list(self._history.values()) for each in messages)
                if not (found := [each for each in every if each["message_id"] == params["message_id"]]):
                    raise FailureError("消息不存在")
                return self._posted(found[0]) if action == "get_msg" else None
            case "set_input_status":
                self.typing.append(chat)
            case "set_group_ban" if params["user_id"] == int(self.owner):
                raise FailureError("cannot ban owner")
            case "delete_group_file":
                return {"result": 0, "transGroupFileResult": {"failFileIdList": ["1"] * (params["file_id"] == "kept")}}
            case "delete_friend" if chat == self.stranger:
                return {"valid": False, "message": "不是好友"}
        return self._facts(chat).get(action)

    def _facts(self, chat):
        groups = {
            each: {"group_id": int(each), "group_name": f"club {each}"} for each in (self.group, str(OTHER_GROUP))
        }
        people = [{"user_id": 20000 + n, "nickname": f"member {n}", "phone_num": "555"} for n in range(150)]
        files = [{"file_id": key, "file_name": each.name} for key, each in self._files.items()]
        joins = [{"request_id": n, "invitor_uin": 10003, "group_id": 9001, "checked": n == 8} for n in (7, 8)]
        return {
            "get_status": {"online": self.is_online, "good": True},
            "get_login_info": {"user_id": ME, "nickname": "Wakeful"},
            "get_forward_msg": {"messages": self._forwarded},
            "get_group_list": list(groups.values()),
            "get_group_info": groups.get(chat),
            "get_group_member_list": people,
            "get_friend_list": people[:2],
            "_get_group_notice": [{"sender_id": 10001, "message": {"text": "Tea&#10;at five"}}],
            "get_group_root_files": {"files": files, "folders": [{"folder_id": "/f", "folder_name": "minutes"}]},
            "get_group_files_by_folder": {"files": [], "folders": []},
            "get_group_system_msg": {"join_requests": joins, "invited_requests": []},
        }

    def _page(self, messages, params):
        size, start = params.get("count", 20), params.get("message_seq")
        if not start:
            page = messages[-size:]
        elif (at := next((n for n, each in enumerate(messages) if each["message_id"] == start), None)) is None:
            page = []
        elif params.get("reverseOrder") or params.get("reverse_order"):
            page = messages[: at + 1][-size:]
        else:
            page = messages[at : at + size]
        if not page:
            raise FailureError(f"消息{start or 'undefined'}不存在")
        return page

    def _send(self, chat, is_group, parts):
        if isinstance(parts, str):
            self.violations.append("it sent a string, in which CQ codes are obeyed")
            raise FailureError("a string")
        if chat in self.muted or not self.is_online or self.failing_sends:
            self.failing_sends, self.refused = max(0, self.failing_sends - 1), self.refused + 1
            raise FailureError(_SEND_FAILED)
        text = "".join(each["data"]["text"] for each in parts if each["type"] == "text")
        media = [each for each in parts if each["type"] in ("image", "record")]
        files = [File("", each["type"], self._decoded(each["data"]["file"])) for each in media]
        message_id = self._note(ME, chat if is_group else None, parts, chat)["message_id"]
        self.sent.append(Sent(chat, text, files, id=message_id))
        return {"message_id": message_id}

    def _decoded(self, uri):
        if not uri.startswith("base64://"):
            self.violations.append("it named a file that NapCat's machine need not have")
        return base64.b64decode(uri.removeprefix("base64://"))


def _meta(kind, **fields):
    return {"time": int(time.time()), "self_id": ME, "post_type": "meta_event", "meta_event_type": kind, **fields}


def _response(data, echo, retcode=0, message=""):
    return {"status": "failed" if retcode else "ok", "retcode": retcode, "data": data, "message": message, "echo": echo}


def _cq(part):
    def escaped(text):
        return text.replace("&", "&amp;").replace("[", "&#91;").replace("]", "&#93;")

    if part["type"] == "text":
        return escaped(part["data"]["text"])
    fields = "".join(f",{name}={escaped(value).replace(',', '&#44;')}" for name, value in part["data"].items())
    return f"[CQ:{part['type']}{fields}]"
