"""A mail service on loopback: real Dovecot behind a relay that can fail, and aiosmtpd."""

import asyncio
import base64
import grp
import ipaddress
import os
import pwd
import re
import signal
import ssl
import tempfile
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from pathlib import Path

from aiosmtpd.smtp import SMTP, AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from imapclient import IMAPClient

from tests.plugins.channels.servers.chat import ChatService, File, Loopback, Sent
from tests.plugins.channels.servers.signing import Signer
from tests.support.processes import Program, free_port, is_listening, need_program

ADDRESS, PASSWORD, SERVER = "agent@home.test", "the-mailbox-password", "mx.home.test"

_DOVECOT = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = /dev/stderr
protocols = imap
listen = 127.0.0.1
ssl_cert = <{folder}/certificate.pem
ssl_key = <{folder}/key.pem
auth_failure_delay = 0
default_login_user = {login_user}
default_internal_user = {user.pw_name}
default_internal_group = {group}
first_valid_uid = 1
mail_location = maildir:{folder}/mail
mail_fsync = never
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={user.pw_uid} gid={user.pw_gid} home={folder}/mail
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = 0
  }}
}}
"""


def passed(address):
    return f"{SERVER}; dmarc=pass (p=reject) header.from={address.rpartition('@')[2]}"


class Mail(ChatService, Loopback):
    plugin, features = "mail-bridge", frozenset()
    owner, guest, stranger = "ada@owner.test", "bob@guest.test", "eve@stranger.test"
    agent = "bot@agents.test"

    def __init__(self):
        super().__init__()
        self.mails = []  # what SMTP took, in the order of `sent`
        self.attempts = []  # the Message-ID of each that it was offered
        self.next_answers = []  # to DATA
        self.unknown = set()  # recipients
        self.offers_idle, self.commands = True, []
        self._transports = set()

    @property
    def settings(self):
        return {
            "address": ADDRESS,
            "password": PASSWORD,
            "authserv_id": SERVER,
            "dns_server": self.signer.address,
            "imap_host": "127.0.0.1",
            "imap_port": self.ports["imap tls"],
            "smtp_host": "127.0.0.1",
            "smtp_port": self.ports["smtp tls"],
            "ca_certificate": self._certificate,
            "poll_s": 4,
            "agents": self.agent,
            "agent_mails_per_thread": 2,
            "agent_mails_per_hour": 3,
        }

    @property
    def wrong_settings(self):
        return {"password": "not-the-password"}

    def routes(self):
        return []

    def __enter__(self):
        dovecot = need_program("dovecot", "apt-get install dovecot-imapd")
        with ExitStack() as stack:
            self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mail")))  # a short path
            self._make_certificate()
            self.signer = stack.enter_context(Signer())
            self._start_dovecot(dovecot, stack)
            super().__enter__()
            stack.callback(super().__exit__)
            self.run(self._listen())
            stack.callback(lambda: self.run(self._stop_listening()))
            self._imap = IMAPClient("127.0.0.1", self.ports["imap starttls"], ssl=False, timeout=60)
            stack.callback(self._imap.shutdown)
            self._imap.login(ADDRESS, PASSWORD)
            self.say(self.owner, "from before the first start", arrived=datetime.now(UTC) - timedelta(minutes=1))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def say(self, account, text, *, files=(), **options):
        body = EmailMessage(policy.SMTP)
        body.set_content(text)
        for file in files:
            kind, subtype = file.mime.split("/")
            body.add_attachment(b"?" * 3 if file.claimed_bytes else file.data, kind, subtype, filename=file.name)
        data = body.as_bytes()
        if any(file.claimed_bytes for file in files):  # Dovecot counts for itself, so this is really over 25 MiB
            data = data.replace(base64.b64encode(b"?" * 3) + b"\r\n", (b"A" * 76 + b"\r\n") * 500_000)
        return self.deliver(account, data, **options)

    def reply(self, account, sent, text):
        quote = "\n".join(f"> {line}" for line in sent.text.splitlines())
        headers = {"Subject": "Re: it", "In-Reply-To": sent.id}
        self.say(account, f"{text}\n\nOn 1 May, Wakeful <{ADDRESS}> wrote:\n{quote}", headers=headers)

    def forward(self, account, text):
        self.say(account, text, headers={"Subject": "Fwd: news"})

    def deliver(self, account, rest, *, headers=(), results=None, arrived=None, sign=bytes):
        """As the receiving server would, with its verdict on top. `rest` begins with more headers. Returns the id."""
        fields = {
            "Authentication-Results": results or passed(account),
            "From": f"Someone <{account}>",
            "To": ADDRESS,
            "Date": formatdate(),
            "Message-ID": make_msgid(domain="sender.test"),
        } | dict(headers)
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items() if value)
        self._imap.append("INBOX", sign(head.encode() + rest), msg_time=arrived)
        return fields["Message-ID"]

    def send_malformed(self):
        self.deliver(self.owner, b"\xff\xfe no header\r\n\r\n", headers={"From": "<<@"})

    def renumber(self):
        """As after a restore from a backup: a new UIDVALIDITY, and other UIDs."""
        self._imap.select_folder("INBOX")
        self._imap.delete_messages(self._imap.search(["LARGER", 1_000_000]))
        self._imap.close_folder()
        self._imap.logout()
        for path in (self._folder / "mail").glob("dovecot*"):
            if "uidvalidity" not in path.name:
                path.unlink()
        self._imap.__init__("127.0.0.1", self.ports["imap starttls"], ssl=False, timeout=60)
        self._imap.login(ADDRESS, PASSWORD)

    def validity(self):
        return self._imap.folder_status("INBOX", ["UIDVALIDITY"])[b"UIDVALIDITY"]

    def drop_connections(self):
        async def drop():
            for transport in list(self._transports):
                transport.abort()

        self.run(drop())

    def mail_with(self, to, part):
        self.await_text(to, part)
        return next(mail for mail, sent in reversed(self.mails) if sent.to == to and part in sent.text)

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if self.is_down:
            self.refused += 1
            return "451 4.3.0 Try again later"
        if address in self.unknown:
            return "550 5.1.1 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        mail = message_from_bytes(envelope.content.replace(b"\r\n", b"\n"), policy=policy.default)
        self.attempts.append(mail["Message-ID"])
        if self.limits_next_send:
            self.limits_next_send = False
            return "450 4.7.1 Too many messages, slow down"
        if self.next_answers:
            return self.next_answers.pop(0)
        rules = {
            "signed in": session.authenticated,
            "from its own address": envelope.mail_from == mail["From"] == ADDRESS,
            "to the one in its header": envelope.rcpt_tos == [mail["To"]],
            "free of HTML": all("html" not in part.get_content_type() for part in mail.walk()),
            "7-bit": envelope.content.isascii(),
            "well formed": mail["Date"] and mail["MIME-Version"] and not any(part.defects for part in mail.walk()),
            "marked as automatic": mail["Auto-Submitted"] in ("auto-replied", "auto-generated"),
            "new": all(mail["Message-ID"] != each["Message-ID"] or self.loses_confirmations for each, _ in self.mails),
        }
        self.violations += [f"a mail was not {rule}" for rule, holds in rules.items() if not holds]
        files = [
            File(part.get_filename(), part.get_content_type(), part.get_payload(decode=True))
            for part in mail.iter_attachments()
        ]
        sent = Sent(envelope.rcpt_tos[0], "" if files else mail.get_content().removesuffix("\n"), files)
        sent.id = mail["Message-ID"]
        self.mails.append((mail, sent))
        self.sent.append(sent)
        return "250 OK"

    def _make_certificate(self):
        key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        name = x509.Name.from_rfc4514_string("CN=mail test")
        builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        host = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
        pem = serialization.Encoding.PEM
        self._certificate = builder.add_extension(host, False).sign(key, hashes.SHA256()).public_bytes(pem).decode()
        (self._folder / "certificate.pem").write_text(self._certificate)
        (self._folder / "key.pem").write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )

    def _start_dovecot(self, dovecot, stack):
        is_root, folder, port = os.getuid() == 0, self._folder, free_port()
        user = pwd.getpwnam("dovecot") if is_root else pwd.getpwuid(os.getuid())  # it reads no mail as root
        folder.chmod(0o755)
        (folder / "mail").mkdir()
        os.chown(folder / "mail", user.pw_uid, user.pw_gid)
        names = {"group": grp.getgrgid(user.pw_gid).gr_name, "login_user": "dovenull" if is_root else user.pw_name}
        config = folder / "dovecot.conf"
        config.write_text(_DOVECOT.format(folder=folder, port=port, user=user, password=PASSWORD, **names))
        program = Program([dovecot, "-F", "-c", config], folder / "log", is_ready=lambda _: is_listening(port))
        stack.callback(program.kill, signal.SIGTERM)
        program.start()
        self.ports = {"imap starttls": port, "imap plain": port}

    async def _listen(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self._folder / "certificate.pem", self._folder / "key.pem")

        def check(server, session, envelope, mechanism, given):
            return AuthResult(success=tuple(given) == (ADDRESS.encode(), PASSWORD.encode()), handled=False)

        def smtp(**options):
            return lambda: SMTP(self, hostname=SERVER, authenticator=check, **options)

        listen, host = self.loop.create_server, "127.0.0.1"
        self._servers = {
            "imap tls": await asyncio.start_server(self._relay, host, 0, ssl=context),
            "smtp tls": await listen(smtp(auth_require_tls=False), host, 0, ssl=context),
            "smtp starttls": await listen(smtp(tls_context=context, require_starttls=True), host, 0),
            "smtp plain": await listen(smtp(auth_require_tls=False), host, 0),
        }
        self.ports |= {name: server.sockets[0].getsockname()[1] for name, server in self._servers.items()}

    async def _stop_listening(self):
        for server in self._servers.values():
            server.close()
        for transport in list(self._transports):
            transport.abort()

    async def _relay(self, reader, writer):
        if self.is_down:
            writer.transport.abort()
            return
        from_dovecot, to_dovecot = await asyncio.open_connection("127.0.0.1", self.ports["imap plain"])
        self._transports |= (transports := {writer.transport, to_dovecot.transport})

        async def pump(read, sink, change):
            with suppress(OSError):
                while data := await read():
                    sink.write(change(data))
                    await sink.drain()
            for transport in transports:
                transport.abort()

        await asyncio.gather(
            pump(reader.readline, to_dovecot, self._noted),
            pump(
                lambda: from_dovecot.read(2**16),
                writer,
                lambda data: data if self.offers_idle else data.replace(b" IDLE ", b" "),
            ),
        )
        self._transports -= transports

    def _noted(self, line):
        self.commands.append(command := line.decode().partition(" ")[2].strip())
        self.downloads += bool(re.search(r"BODY\.PEEK\[[2-9]\]", command))  # the first part is the text
        if re.match(r"SELECT|(UID )?(STORE|EXPUNGE|MOVE)", command):
            self.violations.append(f"the mailbox could be changed by {command}")
        return line
