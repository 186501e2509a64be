import asyncio
import base64
import hashlib
from contextlib import closing

import pytest

from tests.plugins.channels.servers.chat import File
from tests.plugins.channels.servers.mail import ADDRESS, SERVER, Mail, passed
from tests.plugins.channels.servers.signing import Signer
from tests.plugins.channels.suite import (
    ChatConformance,
    asked,
    await_asked,
    await_question,
    await_state,
    begin,
    exchange,
    quoted_in,
)
from tests.support.model import call, say
from tests.support.processes import until
from tests.support.wakeful import unique
from wakeful_plugins.mail_bridge.bridge import verifying_context
from wakeful_plugins.mail_bridge.decoding import file_name_of, headers_of, readable
from wakeful_plugins.mail_bridge.identity import account_of, vouches
from wakeful_plugins.mail_bridge.mailbox_reader import Mailbox, explained
from wakeful_plugins.mail_bridge.sending import SmtpSender, composed
from wakeful_plugins.mail_bridge.settings import Settings
from wakeful_plugins.mail_bridge.signatures import Signatures
from wakeful_plugins.mail_bridge.threads import Original
from wakeful_plugins.mail_bridge.trimming import said_in, unflowed
from wakeful_sdk import Media, ToolError


@pytest.mark.slow
class TestMail(ChatConformance):
    Service = Mail

    def test_a_reply_is_threaded_and_goes_to_from(self, service, model):
        long_id = f"<{'x' * 120}@sender.test>"
        headers = {
            "Subject": "=?gb2312?B?" + base64.b64encode("朱镕基的计划".encode("gbk")).decode() + "?=",
            "Reply-To": service.stranger,
            "Message-ID": long_id,
        }
        service.say(service.owner, text := unique("first"), headers=headers)
        reply = service.mail_with(service.owner, text)
        assert asked(model, text)[0].text == f"Subject: 朱镕基的计划\n\n{text}"
        assert (reply["Subject"], reply["Auto-Submitted"]) == ("Re: 朱镕基的计划", "auto-replied")
        assert dict(reply.raw_items())["In-Reply-To"] == long_id
        references = [long_id, reply["Message-ID"]]
        headers = {"Subject": "RE: plan", "References": " ".join(references)}
        body = f"{(text := unique('second'))}\n\nOn 1 May, the agent wrote:\n> re: first"
        references.append(service.say(service.owner, body, headers=headers))
        reply = service.mail_with(service.owner, text)
        assert (reply["Subject"], reply["References"].split()) == ("RE: plan", references)
        assert asked(model, text)[0].text == text
        assert service.texts(service.stranger) == []

    def test_a_removed_guests_subjects_are_erased_and_the_owners_stay(self, wakeful, service):
        def kept():
            return "".join(each.read_text() for each in (wakeful.data_of(service.plugin) / "correspondence").iterdir())

        wakeful.api("PUT", f"channels/{service.plugin}/accounts/{service.stranger}", {"user": "lodger"})
        for account, subject in ((service.stranger, "lodging"), (service.owner, "owning")):
            service.say(account, text := unique("hello"), headers={"Subject": subject})
            service.await_text(account, text)
        assert "lodging" in kept()
        wakeful.api("DELETE", "people/lodger")
        assert ("lodging" in kept(), "owning" in kept()) == (False, True)

    def test_nested_parts_in_gbk_with_only_html(self, service, model):
        text, file = unique("你好镕"), b"%PDF nested"
        html = base64.encodebytes(f"<style>p {{}}</style><p>{text}</p>".encode("gbk")).decode()
        body = (
            "Content-Type: multipart/mixed; boundary=a\n\n--a\nContent-Type: multipart/alternative; boundary=b\n\n"
            "--b\nContent-Type: text/plain\n\n\n"
            f"--b\nContent-Type: text/html; charset=gb2312\nContent-Transfer-Encoding: base64\n\n{html}--b--\n"
            '--a\nContent-Type: application/octet-stream; name="计划.pdf"\n\n%PDF nested\n'
            "--a\nContent-Type: message/rfc822\n\nSubject: inner\n\n/stop\n--a--\n"
        )
        service.deliver(service.guest, b"MIME-Version: 1.0\r\n" + body.replace("\n", "\r\n").encode("gbk"))
        seen = (request := await_asked(model, text)).text
        assert quoted_in(request) == "(file: 计划.pdf)\n(file: file.eml)"
        assert f"[application/pdf {hashlib.sha256(file).hexdigest()[:16]}]" in seen

    @pytest.mark.parametrize(("encoding", "words"), [("windows-1252", "Größe und Länge"), ("cp949", "내일 봐요")])
    def test_an_undeclared_encoding_is_guessed_and_named(self, service, model, encoding, words):
        service.deliver(service.guest, f"\r\n{(text := unique(words))}\r\n-- \r\nAda".encode(encoding))
        service.await_text(service.guest, text)
        assert asked(model, text)[0].text.endswith(f"{text}\n[Its encoding was guessed to be {encoding}.]")

    def test_an_html_signature_is_left_out(self, service, model):
        html = f'<div>{(text := unique("hello"))}</div><div class="gmail_signature"><b>Ada</b></div>'
        service.deliver(service.guest, f"Content-Type: text/html\r\n\r\n{html}".encode())
        service.await_text(service.guest, text)
        assert asked(model, text)[0].text.endswith(text)

    def test_commands_work_above_a_signature_and_a_quote(self, service, model):
        service.say(service.owner, text := model.on(unique("open up"), call("unlock")))
        question, approval_id = await_question(service, service.owner)
        approval, headers = f"/approve {approval_id}", {"In-Reply-To": question.id}
        service.reply(service.owner, question, "")
        for wrapped in (approval, "1"):
            service.say(service.owner, f"> May I?\n{wrapped}\n> - allow once", headers=headers)
        until(lambda: len(asked(model, "(quote 1)")) == 2, "both to be taken as ordinary messages")
        assert len(model.seen(text)) == 1
        html = "Content-Type: text/html\r\n\r\n<div>{}</div><div>Ada</div><blockquote>{}</blockquote>"
        service.deliver(service.owner, html.format(approval, "May I?").encode(), headers=headers)
        service.await_text(service.owner, f"re: {text}")
        begin(service, model, service.owner)
        service.say(service.owner, "/stop\n\nAda Lovelace\nAnalyst", headers={"Subject": "enough"})
        service.await_text(service.owner, "Stopped 1 task.")

    def test_a_from_header_alone_gives_no_rights(self, wakeful, service, model):
        account = f"unverified:{service.owner}"
        path, failed = f"channels/mail-bridge/accounts/{account}", f"{SERVER}; dmarc=none header.from=owner.test"

        def forge(text):
            rest = f"Authentication-Results: {passed(service.owner)}\r\n\r\n{text}"
            service.deliver(service.owner, rest.encode(), results=failed)

        service.commands = []
        forge("forged, as a stranger")
        wakeful.await_error("mail-bridge", f"{SERVER} did not verify it")
        until(lambda: account in str(wakeful.api("GET", "people")["strangers"]), "the stranger")
        wakeful.api("PUT", path, {"owner": True})
        forge("forged, as the owner")
        wakeful.await_error("mail-bridge", "cannot be the owner")
        assert not any("BODYSTRUCTURE" in each or "PEEK[1]" in each for each in service.commands)
        wakeful.api("PUT", path, {"user": "doubtful"})
        forge(text := model.on(unique("as a guest"), call("ledger")))
        service.await_text(service.owner, f"re: {text}")
        assert model.seen(text)[-1].results[-1] != "the owner's"
        assert not asked(model, "forged")
        wakeful.api("DELETE", path)

    def test_a_signature_verifies_where_the_servers_header_does_not(self, wakeful, service, model):
        def write(account, text, change=bytes, **options):
            def sign(mail):
                return change(service.signer.signed(mail, account.partition("@")[2]))

            service.say(account, text, results=f"{SERVER}; x-csa=none", sign=sign, **options)

        write("new@signed.test", "hello")
        until(lambda: "'new@signed.test'" in str(wakeful.api("GET", "people")["strangers"]), "the stranger")
        write(service.owner, "buy a cat", lambda mail: mail.replace(b"a cat", b"a car"))
        wakeful.await_error("mail-bridge", "no valid DKIM signature")
        service.signer.is_failing = True
        write(service.owner, text := model.on(unique("signed"), call("ledger")))
        wakeful.await_error("mail-bridge", "DNS does not give")
        service.signer.is_failing = False
        write(service.guest, large := unique("large"), files=[File("a.bin", "application/octet-stream", bytes(2**20))])
        service.await_text(service.owner, f"re: {text}")
        await_asked(model, large)
        assert (model.seen(text)[-1].results[-1], asked(model, "buy a")) == ("the owner's", [])

    def test_the_owners_mail_to_someone_else_cannot_be_sent_on(self, wakeful, service, model):
        service.say(service.owner, "sell the car", headers={"To": "dealer@cars.test"})
        wakeful.await_error("mail-bridge", "its To lacks")
        assert model.requests == []

    def test_automatic_mail_is_not_answered(self, wakeful, service, model):
        wakeful.api("PUT", f"channels/mail-bridge/accounts/{ADDRESS}", {"user": "itself"})
        service.say(ADDRESS, "automatic")
        for name, value in [
            ("Auto-Submitted", "auto-replied (vacation)"),
            ("Return-Path", "<>"),
            ("List-Id", "<all.guest.test>"),
            ("Precedence", "bulk"),
            ("X-Autoreply", "yes"),
            ("Subject", "Automatic reply: hello"),
        ]:
            service.say(service.guest, "automatic", headers={name: value})
        service.deliver(
            service.guest, b"Content-Type: multipart/report; boundary=a\r\n\r\n--a\r\n\r\nautomatic\r\n--a--"
        )
        service.say(service.guest, text := unique("by hand"), headers={"Auto-Submitted": "no"})
        service.await_text(service.guest, text)
        assert [each.text for each in service.sent] == [f"re: {text}"]

    def test_an_agent_is_answered_up_to_the_caps_and_the_rest_waits_through_a_renumbering(self, wakeful, service):
        wakeful.api("PUT", f"channels/mail-bridge/accounts/{service.agent}", {"user": "bot"})
        service.say(service.agent, "a bounce", headers={"Return-Path": "<>"})
        for thread, count, cap in (("a", 3, "agent_mails_per_thread"), ("b", 2, "agent_mails_per_hour")):
            for number in range(count):
                headers = {"Auto-Submitted": "auto-replied", "References": f"<{thread}@agents.test> <{number}@x.test>"}
                service.say(service.agent, f"{thread}{number}", headers=headers)
            wakeful.await_error("mail-bridge", cap)
        service.await_text(service.agent, "re: b0")
        exchange(service, service.owner)
        assert service.texts(service.agent) == ["re: a0", "re: a1", "re: b0"]
        service.is_down = True
        service.drop_connections()
        service.renumber()
        service.is_down = False
        wakeful.configure("mail-bridge", agent_mails_per_thread=3, agent_mails_per_hour=5)
        service.await_text(service.agent, "re: b1")
        assert service.texts(service.agent)[3:] == ["re: a2", "re: b1"]

    def test_4xx_is_tried_again_as_the_same_mail_and_5xx_is_not(self, wakeful, service):
        service.next_answers, service.attempts = ["451 4.3.0 Local error"], []
        exchange(service, service.guest)
        assert service.attempts == [service.attempts[0]] * 2
        service.unknown, service.sent = {service.guest}, []
        service.say(service.guest, "goodbye")
        wakeful.await_error("mail-bridge", "550 5.1.1 No such user")
        service.unknown = set()
        text = exchange(service, service.guest)
        assert service.texts(service.guest) == [f"re: {text}"]

    def test_after_renumbering_only_unread_mail_is_answered_even_without_idle(self, wakeful, service, model):
        exchange(service, service.owner)
        assert "IDLE" in service.commands
        until(lambda: not any(each["undelivered"] for each in wakeful.api("GET", "channels")["channels"]), "the outbox")
        service.is_down, service.offers_idle, service.sent, validity = True, False, [], service.validity()
        service.drop_connections()
        service.renumber()
        service.say(service.owner, meanwhile := unique("meanwhile"))
        assert service.validity() != validity
        service.is_down, service.commands = False, []
        service.await_text(service.owner, meanwhile)
        text = exchange(service, service.owner)
        assert [each.text for each in service.sent] == [f"re: {meanwhile}", f"re: {text}"]
        assert "IDLE" not in service.commands
        assert not any("before the first start" in sent.text for _, sent in service.mails)
        service.offers_idle = True

    def test_idle_ends_when_mail_comes(self, service):
        with closing(mailbox_of(service)) as mailbox:
            mailbox.open()

            async def wait():
                idling = asyncio.create_task(asyncio.to_thread(mailbox.idle, 600))
                while not (await asyncio.wait([idling], timeout=1))[0]:
                    service.say(service.stranger, "wake up")
                await idling

            asyncio.run(wait())
            assert mailbox.uids_after(mailbox.last_uid)

    @pytest.mark.parametrize("security", ["tls", "starttls", "plain"])
    def test_tls_is_verified_unless_plain_is_asked_for(self, service, security):
        way = {"imap_security": security, "imap_port": service.ports[f"imap {security}"]}
        way |= {"smtp_security": security, "smtp_port": service.ports[f"smtp {security}"]}
        for attempt in (sign_in, post):
            attempt(service, **way)
            if security != "plain":
                with pytest.raises(ToolError, match="certificate"):
                    attempt(service, **way, ca_certificate="")

    def test_smtp_is_not_downgraded_and_a_wrong_password_loses_no_mail(self, service):
        with pytest.raises(ToolError, match="STARTTLS"):
            post(service, smtp_security="starttls", smtp_port=service.ports["smtp plain"])
        with pytest.raises(ToolError, match="refuses the sign-in") as refusal:
            post(service, password="wrong")
        assert (refusal.type, service.sent) == (ToolError, [])

    def test_mail_over_the_cap_waits_and_stop_passes(self, wakeful, service, model):
        exchange(service, service.guest)
        wakeful.configure("mail-bridge", mails_per_hour=1)
        await_state(wakeful, service, lambda state: state["last_success_at"] and not state["error"])
        service.say(service.guest, model.on(unique("one too many"), say("At last.")))
        wakeful.await_error("mail-bridge", "over mails_per_hour")
        service.say(service.guest, "/stop")
        service.await_text(service.guest, "Nothing was running.")
        assert "At last." not in service.texts(service.guest)
        wakeful.configure("mail-bridge", mails_per_hour=60)
        service.await_text(service.guest, "At last.")

    def test_nothing_is_kept_of_a_removed_persons_mail(self, wakeful, service):
        def kept():
            return "".join(each.read_text() for each in wakeful.data_of("mail-bridge").rglob("*.json"))

        wakeful.api("PUT", "channels/mail-bridge/accounts/lodger@guest.test", {"user": "lodger"})
        for account, subject in (("lodger@guest.test", "my lease"), (service.guest, "my bike")):
            service.say(account, "hello", headers={"Subject": subject})
            service.await_text(account, subject)
        wakeful.api("DELETE", "people/lodger")
        assert ("my lease" in kept(), "my bike" in kept()) == (False, True)


def mailbox_of(service, **changes):
    settings = Settings(**service.settings | changes)
    return Mailbox(settings, verifying_context(settings.ca_certificate))


def sign_in(service, **changes):
    with explained(), closing(mailbox_of(service, **changes)) as mailbox:
        mailbox.open()


def post(service, **changes):
    settings = Settings(**service.settings | changes)
    mail = composed(ADDRESS, service.guest, "hello", unique("key")[4:], None)
    asyncio.run(SmtpSender(settings, verifying_context(settings.ca_certificate)).send(service.guest, mail))


@pytest.mark.parametrize(
    "header",
    [
        "mx; dmarc=pass header.from=a.test",
        'MX 1;\r\n\tspf=pass smtp.mailfrom="x;y"@b.test;\r\n\tDMARC = Pass (a (b; \\) c)) header.from="A.test";',
        "mx; dkim=fail header.d=b.test; dkim/1=pass header.d=a.test header.b=ab/c+==; dmarc=none header.from=a.test",
        "mx; dkim=pass header.i=@a.test header.s=s1",
    ],
)
def test_results_that_vouch(header):
    assert vouches(header, "mx", "a.test")
    assert not vouches(header, "", "a.test")


@pytest.mark.parametrize(
    "header",
    [
        "",
        "mx; none",
        "other; dmarc=pass header.from=a.test",
        "mx.evil; dmarc=pass header.from=a.test",
        "(mx) other; dmarc=pass header.from=a.test",
        "mx; dmarc=pass",
        "mx; dmarc=passed header.from=a.test",
        "mx; dmarc=pass header.from=a.test.evil",
        "mx; spf=pass smtp.mailfrom=a.test",
        "mx; dkim=pass header.d=test",
        "mx; dkim=pass header.d=evil.test header.i=@a.test",
        'mx; dkim=pass header.i="@a.test"@evil.test',
        "mx; dkim=pass header.d=evil.test header.d=a.test",
        "mx; dkim=pass (header.d=a.test) header.d=evil.test",
        'mx; dkim=pass reason=" header.d=a.test "',
        "mx; dkim=pass header.s=header.d=a.test",
        "mx; spf=fail (; dmarc=pass header.from=a.test; )",
        "mx; spf=fail (a (b) \\); dmarc=pass header.from=a.test; )",
        'mx; spf=fail smtp.mailfrom="\\"; dmarc=pass header.from=a.test; "@evil.test',
        'mx; dmarc=pass header.from=a.test; spf=fail smtp.mailfrom="open',
        "mx; spf=fail (x); dmarc=pass header.from=a.test; y)",
        "mx; spf=fail smtp.helo=x; dmarc=pass header.from=a.test; dmarc=none header.from=a.test",
        "mx; spf=fail smtp.helo=x; dkim=pass header.d=a.test; dmarc=fail header.from=a.test",
        "mx; spf=fail =?utf-8?q?=3B_dmarc=3Dpass_header.from=3Da.test?=",
    ],
)
def test_results_that_do_not(header):
    assert not vouches(header, "mx", "a.test")


@pytest.mark.parametrize(
    ("lines", "account"),
    [
        ('From: "Lovelace, Ada" (work) <Ada@A.test>', "ada@a.test"),
        ('From: "ada@a.test" <eve@b.test>', "unverified:eve@b.test"),
        ("From: eve@a.test <ada@a.test>", "unverified:ada@a.test"),
        ("From: ada@a.test\r\nFrom : eve@a.test", "unverified:ada@a.test"),
        ("Subject: x\rFrom: ada@a.test", "unverified:ada@a.test"),
        ("From: ada@a.test\r\nFrom: eve@a.test", None),
        ("From: ada@a.test, eve@a.test", None),
        ("From: =?utf-8?q?ada?=@a.test", None),
        ('From: "unverified:ada"@a.test', None),
        ("To: ada@a.test", None),
        ("Subject: added\r\nFrom: ada@a.test\r\nSubject: signed", "unverified:ada@a.test"),
    ],
)
def test_there_must_be_one_plain_from(lines, account):
    raw = f"Authentication-Results: mx; dmarc=pass header.from=a.test\r\n{lines}\r\n\r\n".encode()
    try:
        found = account_of(raw, "mx")
    except ValueError:
        found = None
    assert found == account


def test_only_a_signature_by_the_senders_domain_over_all_that_matters_holds():
    def holds(mail):
        return Signatures(mail.partition(b"\r\n\r\n")[0] + b"\r\n\r\n", signer.address, (b"to",)).hold(mail)

    mail = b"From: Ada <ada@A.test>\r\nTo: agent@home.test\r\nSubject: hi\r\n\r\nHello\r\n"
    with Signer() as signer:
        good = signer.signed(mail, "a.test")
        assert holds(good)
        assert holds(b"DKIM-Signature: nonsense\r\n" + signer.signed(good, "relay.test"))
        for bad in (
            mail,
            good + b"More\r\n",
            good.replace(b"ada@", b"eve@"),
            b"Subject: added\r\n" + good,
            signer.signed(mail, "b.test"),
            signer.signed(mail, "a.test", selector="gone"),
            signer.signed(mail, "a.test", selector="a..b"),
            signer.signed(mail, "a.test", length=True),
            signer.signed(mail, "a.test", signature_algorithm=b"rsa-sha1"),
            signer.signed(mail, "a.test", covering=("from", "subject")),
            signer.signed(mail, "a.test", covering=("from", "to")),
        ):
            assert not holds(bad)


def test_a_charset_cannot_end_a_quoted_string():
    results = b'mx; spf=fail smtp.mailfrom="\x81\\"; dmarc=pass header.from=a.test; \x81\\""@evil.test'
    raw = b"Authentication-Results: " + results + b"\r\nFrom: ada@a.test\r\n\r\n"
    assert account_of(raw, "mx") == "unverified:ada@a.test"


@pytest.mark.parametrize(
    ("subject", "body", "said"),
    [
        ("Re: x", "Yes.\n\nOn 1 May 2026, Agent <\nagent@home.test> wrote:\n\n> Shall I?\n", "Yes."),
        ("Re: x", "On 1 May, Agent wrote:\n> Shall I?\n\n/approve 1a\n-- \nAda", "/approve 1a"),
        ("Re: x", "On 1 May, Agent wrote:\n> /approve 1a", ""),
        ("RE: x", "Yes.\n________________\nFrom: Agent\nSent: Monday\n\nShall I?", "Yes."),
        ("回复：x", "好。\n\n------------------ 原始邮件 ------------------\n发件人: Agent", "好。"),
        ("Re: x", "好。\n\n发自我的iPhone\n\n> 在 2026年5月1日，Agent 写道：\n> 好吗", "好。"),
        ("x", "/steer one\ntwo\n\nSent from my iPhone", "/steer one\ntwo"),
        ("Re: x", "从我的日历里删除明天的会议", "从我的日历里删除明天的会议"),
        ("Re: x", "Lists:\n--" + "\nitem" * 9, "Lists:\n--" + "\nitem" * 9),
        ("/status", "\n-- \nAda", "/status"),
        ("x", "Hi\nMail: a@b.test\nPhone: 1", "Subject: x\n\nHi\nMail: a@b.test\nPhone: 1"),
    ],
)
def test_only_what_is_new_is_kept(subject, body, said):
    assert said_in(body, subject, answers_agent=True) == (said, "")


@pytest.mark.parametrize(
    ("subject", "own", "passed_on"),
    [
        ("Fwd: x", "Pay?", "---------- Forwarded message ---------\nFrom: B\n\n/approve 1a"),
        ("FW: x", "", "________________\nFrom: B\nSent: Monday\n\n/approve 1a"),
        ("Fwd: x", "", "/approve 1a"),
        ("x", "Pay?", "Begin forwarded message:\n\n> From: B\n> Pay me"),
        ("VB: x", "Pay?", "Från: B <b@b.test>\nSkickat: den 1 maj 2026 10:15\n\nPay me"),
        ("Re: x", "Is this right?", "> Pay me"),
        ("Re: x", "Is this right?", "-----Original Message-----\nFrom: B\n\nPay me"),
    ],
)
def test_another_persons_mail_is_quoted_with_its_subject(subject, own, passed_on):
    assert said_in(f"{own}\n{passed_on}", subject) == (own, f"Subject: {subject}\n\n{passed_on}")


def test_quotes_and_an_attached_mail_leave_the_senders_words():
    assert said_in("This:\n> Bonjour", "Translate") == ("Subject: Translate\n\nThis:", "> Bonjour")
    assert said_in("Pay?", "Fwd: x", has_attached_mail=True) == ("Pay?", "Subject: Fwd: x")
    between = said_in("> One?\nYes.\n> Two?\nNo.\n> Bye", "Re: x", answers_agent=True)
    assert between == ("(quote 1)\nYes.\n(quote 2)\nNo.", "(quote 1)\n> One?\n(quote 2)\n> Two?")


@pytest.mark.parametrize("mime", ["text/html", "TEXT/HTML", "image/svg+xml", "application/xhtml+xml"])
def test_a_file_that_could_load_remote_images_goes_as_bytes(mime):
    mail = composed(ADDRESS, "ada@a.test", Media(b"<img>", mime, "page"), "key", None)
    assert b"Content-Type: application/octet-stream" in mail


def test_odd_encodings():
    assert unflowed("one \ntwo\n> a \n> b\n-- \nAda", deletes_space=False) == "one two\n> a b\n-- \nAda"
    route = "Received: from mx.a.test by b.test with ESMTPS; Mon, 1 May 2026\r\n" * 8
    for encoding, subject in {
        "cp949": "감사합니다",
        "gbk": "会议记录",
        "big5": "會議記錄",
        "cp1251": "Добрый день",
    }.items():
        assert headers_of(f"{route}Subject: {subject}\r\n".encode(encoding))["Subject"] == subject
    assert readable("a =?utf-8?b?5L0=?=\r\n =?UTF-8?b?oA==?= b") == "a 你 b"
    assert file_name_of(headers_of(b"Content-Disposition: attachment; filename*=gbk''..%2F%BC%C6.txt")) == "计.txt"


def test_a_subject_cannot_add_a_header():
    for subject in ("=?utf-8?q?a=0D=0ABcc:_eve@b.test?=", "=?utf-8?q?=3D=3Futf-8=3Fq=3F=3D0ABcc:_e=3F=3D?="):
        original = Original.of(headers_of(f"Subject: {subject}".encode()))
        assert "Bcc" not in headers_of(composed(ADDRESS, "ada@a.test", "hello", "key", original))
