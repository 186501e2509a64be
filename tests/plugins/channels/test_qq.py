import hashlib
import json
import threading
import time

import pytest

from tests.plugins.channels.servers.chat import File
from tests.plugins.channels.servers.onebot import ME, OTHER_GROUP, OneBot, segment
from tests.plugins.channels.suite import ChatConformance, asked, await_state, exchange
from tests.support.model import call, call_all, say
from tests.support.processes import until
from tests.support.wakeful import unique
from wakeful_plugins.qq.actions import Actions, FailedError
from wakeful_plugins.qq.channel import QQ
from wakeful_sdk.chat import Place

GROUP, OWNER, GUEST = int(OneBot.group), int(OneBot.owner), int(OneBot.guest)
UNTYPED = 9077  # a group that the owner has never named


def reference_to(file):
    return f"[{file.mime} {hashlib.sha256(file.data).hexdigest()[:16]}]"


def results_on_qq(service, model, account, *calls, group=None):
    service.say(account, text := model.on(unique(f"look at {GROUP} and {GUEST}"), call_all(*calls)), group=group)
    service.await_text(group or account, f"re: {text}")
    return model.seen(text)[-1].results


class TestQQ(ChatConformance):
    Service = OneBot

    def test_bad_input_shows_in_the_state_and_later_messages_flow(self, wakeful, service):
        """OneBot has no answer that means a rate limit: such a send fails as any other does."""
        exchange(service, service.owner)  # so it is connected
        service.send_malformed()
        service.say(service.owner, "", files=[File("huge.bin", "application/octet-stream", b"\0", claimed_bytes=2**26)])
        service.await_text(service.owner, "over the limit")
        service.failing_sends = 1
        text = exchange(service, service.owner)
        assert service.texts(service.owner).count(f"re: {text}") == 1
        for problem in ("malformed", "over the limit"):
            wakeful.await_error(service.plugin, problem)

    def test_a_silent_connection_is_replaced_and_what_was_missed_is_read_once(self, wakeful, service, model):
        exchange(service, service.guest)  # so it is connected
        service.say(service.stranger, early := unique("before pairing"))
        earlier = exchange(service, service.owner)
        wakeful.api("PUT", f"channels/qq/accounts/{service.stranger}", {"user": "newcomer"})
        service.go_silent()
        service.say(service.guest, in_group := unique("pages back"), group=service.group)
        for number in range(130):
            service.say(service.guest, f"chatter {number}", group=service.group, mention=False)
        for text in (missed := [unique("first"), unique("second")]):
            service.say(service.owner, text)
        service.await_text(service.group, f"re: {in_group}")
        last = exchange(service, service.owner)
        assert service.texts(service.owner) == [f"re: {text}" for text in (earlier, *missed, last)]
        assert (service.texts(service.group), asked(model, early)) == ([f"re: {in_group}"], [])
        assert "before the first start" not in str(asked(model, last)[0].body)
        wakeful.api("DELETE", f"channels/qq/accounts/{service.stranger}")

    def test_a_server_without_heartbeats_is_asked_and_kept_and_its_chatter_is_settled(self, wakeful, service):
        exchange(service, service.owner)
        connections, probes = service.connections, len(service.asked("get_status"))
        service.has_heartbeat = False
        until(lambda: len(service.asked("get_status")) > probes, "a probe")
        later = service.say(service.guest, "chatter", group=service.group, mention=False, time=int(time.time()) + 100)
        until(lambda: f'/{later}"' in (wakeful.data_of("qq") / "marks.json").read_text(), "the bookmark to advance")
        service.has_heartbeat = True
        exchange(service, service.owner)
        assert service.connections == connections

    def test_being_signed_out_is_reported_and_being_muted_holds_nothing_up(self, wakeful, service):
        service.is_online = False
        wakeful.await_error("qq", "signed out")
        service.is_online, service.muted, refused = True, {service.group}, service.refused
        await_state(wakeful, service, lambda state: "signed out" not in (state["error"] or ""))
        service.say(service.owner, "unheard", group=service.group)
        until(lambda: service.refused == refused + 3, "three attempts", timeout_s=60)
        service.muted = set()
        service.say(service.owner, text := unique("heard"), group=service.group)
        service.await_text(service.group, text)
        assert service.texts(service.group) == [f"re: {text}"]

    def test_cq_strings_are_read_and_text_never_becomes_a_code(self, service, model):
        service.posts_strings = True
        picture, text = File("a,b.png", "image/png", b"\x89PNG" * 40_000), unique(f"[CQ:at,qq={ME}] &#91; a&b, c")
        service.say(service.owner, text, group=service.group, mention=False)
        service.say(service.owner, text, group=service.group, files=[picture])
        service.await_text(service.group, f"re: {text}")
        service.posts_strings = False
        [request] = asked(model, text)
        assert reference_to(picture) in str(request.body)
        [sent] = [each["message"] for each in service.asked("send_group_msg") if text in str(each)]
        assert [each["type"] for each in sent] == ["text"]

    def test_who_addresses_the_agent(self, service, model):
        aside = {"group": service.group, "mention": False}
        service.say(service.owner, model.on(unique("hi"), say("**Hello** `all`")), group=service.group)
        service.await_text(service.group, "Hello all")
        own = service.last_id(service.group)
        other = service.say(service.guest, "to all", segments=[segment("at", qq="all")], **aside)
        service.say(service.owner, "to the guest", segments=[segment("reply", id=str(other))], **aside)
        service.say(service.owner, "masked", group=service.group, sub_type="anonymous", anonymous={"id": 1})
        service.say(service.owner, "and you?", segments=[segment("reply", id=str(own))], **aside)
        service.say(service.guest, "a temporary session", sub_type="group", group_id=GROUP)
        service.await_text(service.guest, "re: a temporary session")
        service.await_text(service.group, "re: and you?")
        assert service.texts(service.group) == ["Hello all", "re: and you?"]

    def test_a_path_or_a_url_in_an_event_is_never_opened(self, service, tmp_path):
        (path := tmp_path / "private.png").write_bytes(b"private")
        for name in (path.as_uri(), f"{service.url}/cdn"):
            service.sent.clear()
            service.say(service.guest, "", segments=[segment("image", file=name, url=name, path=str(path))])
            service.await_text(service.guest, "a path or a URL")

    def test_a_guest_who_pre_empts_the_owner_gets_none_of_their_tools(self, service, model):
        hold, calls = threading.Event(), [("qq_friends", {}), ("qq_group_info", {"group": OTHER_GROUP})]
        service.say(service.owner, slow := model.on(unique("slowly"), [hold, *call_all(*calls)]), group=service.group)
        model.await_request(slow)
        service.calls.clear()
        urgent = model.on(unique("now"), call_all(*calls, ("qq_kick", {"group": GROUP, "user": OWNER})))
        service.say(service.guest, f"/interrupt {urgent}", group=service.group)
        service.await_text(service.group, f"re: {urgent}")
        assert not {"get_friend_list", "get_group_info", "set_group_kick"} & {name for name, _ in service.calls}
        assert "only at the QQ group" in model.seen(urgent)[-1].results[1]
        hold.set()
        service.await_text(service.group, f"re: {slow}")
        friends, info = model.seen(slow)[-1].results
        assert ("member 1" in friends, "555" in friends, f"club {OTHER_GROUP}" in info) == (True, False, True)

    def test_a_guest_sees_only_the_group_that_they_are_speaking_in(self, wakeful, service, model):
        tools = [each["name"] for each in wakeful.api("GET", "people")["guest_tools"] if each["name"].startswith("qq_")]
        assert sorted(tools) == ["qq_group_files", "qq_group_info", "qq_group_members", "qq_group_notices"]
        here, there = ([(name, {"group": each}) for name in sorted(tools)] for each in (None, OTHER_GROUP))
        results = results_on_qq(service, model, service.guest, *here, *there, group=service.group)
        for result, part in zip(results, ["minutes", "club 9001", "first 100", r"Tea\nat five"], strict=False):
            assert part in result
        refusals = results[4:] + results_on_qq(service, model, service.guest, ("qq_group_info", {"group": GROUP}))
        wakeful.api("PUT", "channels/elsewhere/accounts/1", {"user": "guest"})
        text = model.on(unique("a namesake"), call("qq_group_info", group=GROUP))
        sent = wakeful.api("POST", "channels/elsewhere/messages", {"account": "1", "group": "9001", "text": text})
        wakeful.message(sent["id"])
        for each in wakeful.api("GET", "channels/elsewhere/outbox?wait=30")["deliveries"]:
            wakeful.api("POST", f"channels/elsewhere/outbox/{each['key']}", {"result": "sent"})
        wakeful.api("DELETE", "channels/elsewhere/accounts/1")
        assert ["only at the QQ group" in each for each in refusals + model.seen(text)[-1].results] == [True] * 6

    def test_the_owner_reads_sends_and_moves_files(self, wakeful, service, model):
        file, sound = File("notes.pdf", "application/pdf", b"%PDF" * 50_000), File("a.mp3", "audio/mpeg", b"ID3\0")
        first = service.say(service.guest, "see", group=str(OTHER_GROUP), mention=False, files=[file])
        second = service.say(service.guest, "later", group=str(OTHER_GROUP), mention=False)
        history, one, groups, members, _, sent = results_on_qq(
            service,
            model,
            service.owner,
            ("qq_history", {"group": OTHER_GROUP, "before": second}),
            ("qq_message", {"message_id": second}),
            ("qq_groups", {"search": "CLUB 9002"}),
            ("qq_group_members", {"group": GROUP, "search": "member 149"}),
            ("qq_set_card", {"group": GROUP, "user": GUEST, "card": "Bo"}),
            ("qq_send", {"group": GROUP, "text": "[CQ:at,qq=all]", "mention": [GUEST], "reply_to": first}),
        )
        neither = wakeful.use("qq_send", text="to nobody")
        [earlier] = json.loads(history)
        assert (earlier["message_id"], json.loads(one)["text"]) == (first, "later")
        assert (json.loads(groups)["count"], json.loads(members)["count"]) == (1, 1)
        assert (sent, "either" in neither) == (f"Sent as message {service.last_id(service.group)}.", True)
        kinds = [each["type"] for each in service.asked("send_group_msg")[-1]["message"]]
        assert (kinds, service.asked("set_group_card")[-1]["card"]) == (["reply", "at", "text", "text"], "Bo")
        assert reference_to(file) in wakeful.use("qq_download", file_id=earlier["text"].split()[-1].rstrip(")"))
        wakeful.use_approved("qq_upload", file=reference_to(file), group=UNTYPED, folder_id="/f")
        assert service.sent[-1].files == [File(file.name, "", file.data)]
        service.say(service.owner, unique("play"), files=[sound])
        service.await_text(service.owner, "a.mp3")
        service.say(service.owner, model.on(unique("again"), say(f"Here. {reference_to(sound)}")))
        service.await_text(service.owner, "Here.")
        until(lambda: [File("", "record", sound.data)] in [each.files for each in service.sent], "a voice record")

    def test_what_destroys_or_goes_to_a_stranger_waits_for_approval(self, wakeful, service):
        service.push(post_type="request", request_type="friend", user_id=10003, comment="hi", flag="1700")
        exchange(service, service.owner)
        assert [each["flag"] for each in json.loads(wakeful.use("qq_requests"))] == ["1700", "7"]
        member, own = {"group": GROUP, "user": GUEST}, service.last_id(service.owner)
        for tool, arguments, action, part, result in [
            ("qq_recall", {"message_id": own}, "delete_msg", {"message_id": own}, "Recalled"),
            ("qq_mute", member | {"minutes": 2}, "set_group_ban", {"duration": 120}, "Muted"),
            ("qq_mute", member | {"user": OWNER, "minutes": 2}, "set_group_ban", {}, "cannot ban owner"),
            ("qq_mute_all", {"group": GROUP, "muted": False}, "set_group_whole_ban", {"enable": False}, "Unmuted"),
            ("qq_kick", member, "set_group_kick", {"reject_add_request": False}, "asked"),
            ("qq_post_notice", {"group": UNTYPED, "text": "Tea"}, "_send_group_notice", {"content": "Tea"}, "Posted"),
            ("qq_send", {"group": UNTYPED, "text": "Hi"}, "send_group_msg", {"group_id": UNTYPED}, "Sent"),
            ("qq_leave_group", {"group": GROUP}, "set_group_leave", {"group_id": GROUP}, "asked"),
            ("qq_delete_friend", {"user": 10003}, "delete_friend", {}, "not a friend"),
            ("qq_delete_group_file", {"group": GROUP, "file_id": "a"}, "delete_group_file", {}, "Deleted"),
            ("qq_delete_group_file", {"group": GROUP, "file_id": "kept"}, "delete_group_file", {}, "did not"),
            ("qq_answer_request", _answer("friend", "1700"), "set_friend_add_request", {"approve": False}, "Rejected"),
            ("qq_answer_request", _answer("join", "7"), "set_group_add_request", {"flag": "7"}, "Rejected"),
        ]:
            service.calls.clear()
            assert result in wakeful.use_approved(tool, **arguments)
            [params] = service.asked(action)
            assert part.items() <= params.items()
        assert "1700" not in wakeful.use("qq_requests")


async def test_only_the_latest_failed_sends_are_counted():
    async def napcat(frame):
        request = json.loads(frame)
        actions.answer({"echo": request["echo"], "retcode": 1200 * request["action"].startswith("send"), "data": {}})

    (actions := Actions()).open(napcat)
    qq = QQ("", "", "off", actions, None)
    for key in ("old", "old", *map(str, range(100)), "old"):  # a third that was counted would be undeliverable
        with pytest.raises(FailedError):
            await qq.send_text(Place("1"), "hello", [], key)


def _answer(kind, flag):
    return {"kind": kind, "flag": flag, "accept": False}
