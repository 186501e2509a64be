import pytest

from tests.plugins.channels.servers.chat import File
from tests.plugins.channels.servers.telegram import BOT, Telegram
from tests.plugins.channels.suite import ChatConformance, await_asked, await_question, exchange, quoted_in
from tests.support.model import call, say
from tests.support.wakeful import unique


@pytest.mark.slow
class TestTelegram(ChatConformance):
    Service = Telegram

    def test_markdown_is_formatted_with_plain_text_as_the_fallback(self, service, model):
        reply = say("**Use** `List<int>`, see [this](https://a.test/?a=1&b=2)")
        service.say(service.owner, model.on(unique("how"), reply))
        assert service.await_text(service.owner, "see this").text == "Use List<int>, see this"
        service.refuses_html = True
        service.say(service.owner, model.on(unique("how"), reply))
        service.await_text(service.owner, "**Use** `List<int>`")
        service.refuses_html = False
        assert service.modes[-2:] == ["HTML", None]

    def test_in_a_group_an_answer_or_a_command_addresses_the_agent(self, service):
        quoted = {"message_id": 1, "date": 1, "chat": {"id": -1009, "type": "supergroup"}, "from": BOT}
        service.say(service.owner, "/status@other_bot", group=service.group, mention=False)
        service.say(service.owner, "/status@Wakeful_bot", group=service.group, mention=False)
        service.say(service.owner, "and you?", group=service.group, mention=False, reply_to_message=quoted)
        service.await_text(service.group, "re: and you?")
        assert service.texts(service.group) == ["Idle.", "re: and you?"]

    def test_what_is_passed_on_is_quoted_and_broken_text_blocks_nothing(self, service, model):
        origin = {"type": "hidden_user", "date": 1, "sender_user_name": "Someone"}
        voice = File("voice.ogg", "audio/ogg", b"OggS sell the car", is_voice=True)
        earlier = {"message_id": 1, "date": 1, "chat": {"id": 101, "type": "private"}, "text": "Lunch at two"}
        part = {"text": "at two", "position": 6}
        for text, fields, quote in [
            ("", {"files": [voice], "forward_origin": origin}, "(forwarded from Someone) \n(file: file)"),
            ("so?", {"reply_to_message": earlier | {"forward_origin": origin}}, "(in reply to Someone) Lunch at two"),
            ("so?", {"external_reply": {"origin": origin}, "quote": part}, "(in reply to Someone) at two"),
            ("/status", {"via_bot": BOT}, "/status"),
            ("half \ud83d", {"files": [File("a\ud83d.bin", "application/pdf", b"1")]}, "(file: a?.bin)"),
        ]:
            service.say(service.owner, text, **fields)
            assert quoted_in(await_asked(model, quote)) == quote

    def test_a_questions_arguments_are_one_block(self, service, model):
        service.say(service.owner, model.on(unique("post it"), call("publish", text="😀 ``` <b>")))
        assert await_question(service, service.owner)[0].blocks == ["text: 😀 ``` <b>"]

    def test_an_album_is_one_message_if_any_caption_mentions_the_agent(self, service, model):
        for album, captions in (("4", ("not for it", "")), ("5", ("", "look", ""))):
            for number, caption in enumerate(captions):
                fields = {"files": [File("a.jpg", "image/jpeg", b"%d" % number)], "media_group_id": album}
                service.say(service.owner, caption, group=service.group, mention=caption == "look", **fields)
        service.await_text(service.group, "look")
        assert [each.text.count("[image/jpeg ") for each in model.requests] == [3]

    def test_formatted_messages_and_checklists_are_read_and_other_kinds_get_a_label(self, service, model):
        link = {"type": "url", "text": {"type": "bold", "text": "this"}, "url": "https://a.test"}
        item = {"label": "1.", "has_checkbox": True, "blocks": [{"type": "paragraph", "text": ["See ", link]}]}
        blocks = [
            {"type": "heading", "size": 2, "text": "Trip"},
            {"type": "list", "items": [item]},
            {"type": "table", "cells": [[{"text": "Bus"}, {"text": "9:15"}]]},
            {"type": "hologram"},
        ]
        tasks = [{"id": 1, "text": "milk", "completion_date": 5}, {"id": 2, "text": "eggs"}]
        service.say(service.owner, "", new_chat_title="no message of anyone's")
        kinds = {
            "## Trip\n1. [ ] See [this](https://a.test)\nBus | 9:15\n(a part that cannot be read: hologram)": {
                "rich_message": {"blocks": blocks}
            },
            "(a checklist) Shop\n- [x] milk\n- [ ] eggs": {"checklist": {"title": "Shop", "tasks": tasks}},
            "(a kind of message that cannot be read: story)": {
                "story": {"id": 1, "chat": {"id": 1, "type": "private"}}
            },
            "(a kind of message that cannot be read: scent)": {"scent": {"of": "roses"}},
        }
        for fields in kinds.values():
            service.say(service.owner, "", **fields)
        service.await_text(service.owner, "scent")
        assert [each.text for each in model.requests] == list(kinds)

    def test_someone_who_has_blocked_the_bot_holds_nothing_up(self, wakeful, service):
        service.blocked = {service.guest}
        service.say(service.guest, "goodbye")
        wakeful.await_error("telegram", "blocked by the user")
        service.blocked = set()
        text = exchange(service, service.guest)
        assert service.texts(service.guest) == [f"re: {text}"]
