import hashlib

import pytest

from tests.plugins.channels.servers.chat import File
from tests.plugins.channels.servers.slack import Elsewhere, Slack
from tests.plugins.channels.suite import ChatConformance, asked, await_asked, begin, exchange
from tests.support.model import say
from tests.support.processes import until
from tests.support.wakeful import unique


@pytest.mark.slow
class TestSlack(ChatConformance):
    Service = Slack

    def test_markup_is_undone_on_the_way_in_and_made_on_the_way_out(self, service, model):
        links = (
            "<https://a.test/?a=1&amp;b=2|this>, <http://b.test|b.test>, <https://c.test>, <mailto:a@b.test|a@b.test>"
        )
        service.say(service.owner, f"{links} <#C1|general> <@U1> <!here> &lt;b&gt; &amp;lt; &amp;copy;", raw=True)
        typed = "this (https://a.test/?a=1&b=2), b.test, https://c.test, a@b.test #general @U1 @here <b> &lt; &copy;"
        service.await_text(service.owner, f"re: {typed}")
        reply = say("**Use** `List<int>`, <@U1>, see [this](https://a.test/?a=1&b=2)")
        service.say(service.owner, model.on(unique("how"), reply))
        service.await_text(service.owner, "see this")
        assert service.posted[-1] == "*Use* `List&lt;int&gt;`, &lt;@U1&gt;, see <https://a.test/?a=1&amp;b=2|this>"

    def test_what_addresses_the_agent_in_a_channel(self, service):
        group = service.group
        service.say(service.owner, "a bot", group=group, bot_id="B0OTHER")
        service.say(service.owner, "has joined", group=group, subtype="channel_join")
        service.say(service.owner, "<@U0BOT|only typed>", group=group, mention=False)
        service.command(service.owner, "/status", group)
        idle = service.await_text(group, "Idle.")
        service.say(service.owner, "and you?", group=group, thread=idle.ts, mention=False)
        assert service.await_text(group, "(this thread began with) Idle.").thread == idle.ts
        assert len(service.texts(group)) == 2
        service.command(service.owner, "/")
        service.await_text(service.owner, "/steer")
        until(lambda: not service.unacknowledged, "every envelope to be acknowledged")

    def test_a_mention_comes_twice_and_its_file_goes_back_to_the_thread_once(self, service, model):
        file, downloads = File("a.pdf", "application/pdf", b"%PDF\0twice"), service.downloads
        place = {"group": service.group, "thread": service.thread}
        service.say(service.owner, text := unique("keep this"), files=[file], **place)
        reference = f"[{file.mime} {hashlib.sha256(file.data).hexdigest()[:16]}]"
        service.say(service.owner, model.on(unique("send it"), say(reference)), **place)
        until(lambda: any(each.files for each in service.sent), "the file")
        assert [(each.to, each.thread) for each in service.sent if each.files] == [(service.group, service.thread)]
        assert (len(asked(model, text)), service.downloads) == (1, downloads + 1)

    def test_what_slack_gave_up_on_is_read_from_the_history_in_order(self, service):
        before = exchange(service, service.owner)
        thread = service.await_text(service.owner, before).ts
        service.gives_up = True
        missed = [unique(f"missed {number}") for number in range(7)]
        for number, text in enumerate(missed):
            service.say(service.owner, text, thread=thread if number == 2 else None)
        service.gives_up = False
        service.ask_to_reconnect()
        service.await_text(service.owner, missed[-1])
        assert service.await_text(service.owner, f"(this thread began with) re: {before}").thread == thread
        del missed[2]
        assert [each.text for each in service.sent if not each.thread] == [f"re: {text}" for text in (before, *missed)]

    def test_a_thread_that_was_deleted_meanwhile_loses_no_other_message(self, service):
        thread = service.await_text(service.owner, exchange(service, service.owner)).ts
        service.gives_up = True
        service.say(service.owner, "deleted", thread=thread)
        service.say(service.owner, missed := unique("missed"))
        service.gives_up, service.errors["conversations.replies"] = False, "thread_not_found"
        service.ask_to_reconnect()
        service.await_text(service.owner, f"re: {missed}")
        assert not service.errors

    def test_a_slow_catch_up_holds_nothing_up_and_is_not_forgotten(self, wakeful, service, model):
        service.say(service.stranger, early := unique("before pairing"))
        exchange(service, service.owner)
        wakeful.api("PUT", f"channels/slack/accounts/{service.stranger}", {"user": "latecomer"})
        service.gives_up = service.limits_history = True
        service.say(service.guest, missed := unique("missed"))
        service.gives_up = False
        reconnect(service)
        exchange(service, service.guest)
        reconnect(service)
        service.limits_history = False
        service.await_text(service.guest, f"re: {missed}")
        exchange(service, service.stranger)
        wakeful.api("DELETE", f"channels/slack/accounts/{service.stranger}")
        assert not asked(model, early)

    def test_the_reaction_is_removed_even_if_that_fails_at_first(self, service, model):
        until(lambda: not service.reactions, "earlier reactions to be removed")
        _, finish = begin(service, model, service.owner)
        until(lambda: service.reactions, "the reaction")
        service.errors["reactions.remove"] = "internal_error"
        finish.set()
        until(lambda: not service.errors, "an attempt to remove it")
        reconnect(service)
        until(lambda: not service.reactions, "it to be removed")

    def test_the_token_goes_only_to_slack(self, service, model):
        def at(url):
            return service.host(File("a.pdf", "application/pdf", b"")) | {"url_private_download": url}

        with Elsewhere() as other:
            for url in (other.url, f"{service.url}/moved?to={other.url}", f"{service.url}/signin"):
                service.sent.clear()
                service.say(service.owner, "", files=[at(url)])
                service.await_text(service.owner, "not kept on Slack" if url == other.url else "files:read")
            assert other.requests == []
        file = service.host(File("b.pdf", "application/pdf", data := b"%PDF\0moved"))
        for found in (at(f"{service.url}/moved?to={file['url_private_download']}"), {"id": file["id"]}):
            service.say(service.owner, text := unique("fetch this"), files=[found])
            assert hashlib.sha256(data).hexdigest()[:16] in await_asked(model, text).text

    def test_a_passing_error_is_tried_again_and_a_lasting_one_holds_nothing_up(self, wakeful, service):
        service.errors["chat.postMessage"] = "channel_not_found"
        service.say(service.guest, "goodbye")
        wakeful.await_error("slack", "channel_not_found")
        service.errors["chat.postMessage"] = "internal_error"
        text = exchange(service, service.guest)
        assert service.texts(service.guest) == [f"re: {text}"]


def reconnect(service):
    connections = service.connections
    service.ask_to_reconnect()
    until(lambda: service.connections > connections, "a new connection")
