"""Writes a mail, and hands it to the SMTP server."""

import re
import ssl
from contextlib import suppress
from email import policy
from email.header import Header
from email.message import EmailMessage
from email.utils import formatdate

import aiosmtplib

from wakeful_sdk import Media, ToolError, UndeliverableError
from wakeful_sdk.chat import RateLimitedError

from .decoding import one_line
from .settings import Settings
from .threads import Original

# Refolding would turn a long Message-ID into encoded words, which no mail program threads by.
_POLICY = policy.SMTP.clone(cte_type="7bit", refold_source="none")
_PORTS = {"tls": 465, "starttls": 587, "plain": 25}
_SLOW_DOWN = re.compile(r"\brate|too (many|fast|often|frequent)|throttl|frequency|\b4\.7\.28\b", re.IGNORECASE)
# A mail program may show an attached page or drawing in place, and load its remote images. So those go as bytes.
_FILE_TYPE = re.compile(r"(?!message/|multipart/|.*(html|[/+]xml$))[\w.+-]+/[\w.+-]+", re.ASCII | re.IGNORECASE)
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 2, 600
_TIMEOUT_S = 100
_SUBJECT_CHARS = 60
_SIGN_IN_FIRST = 530


def message_id_of(sender: str, key: str) -> str:
    return f"<{key}.wakeful@{sender.rpartition('@')[2]}>"


def is_own(message_id: str, sender: str) -> bool:
    return message_id.endswith(message_id_of(sender, "").removeprefix("<"))


def composed(sender: str, to: str, content: str | Media, key: str, original: Original | None) -> bytes:
    mail = EmailMessage(_POLICY)
    if isinstance(content, str):
        mail.set_content(content, cte="quoted-printable")
        subject = one_line(content.strip().partition("\n")[0][:_SUBJECT_CHARS])
    else:
        subject = one_line(content.name or "file").replace("=?", "=_")
        kind, subtype = (content.mime if _FILE_TYPE.fullmatch(content.mime) else "application/octet-stream").split("/")
        mail.add_attachment(content.data, maintype=kind, subtype=subtype, filename=subject)
    if original:
        subject = original.subject if original.subject.lower().startswith("re:") else f"Re: {original.subject}".strip()
    charset = "us-ascii" if subject.isascii() and "=?" not in subject else "utf-8"
    headers = {
        "From": sender,
        "To": to,
        "Subject": Header(subject, charset, header_name="Subject").encode(),
        "Date": formatdate(usegmt=True),
        "Message-ID": message_id_of(sender, key),
        "Auto-Submitted": "auto-replied" if original else "auto-generated",
        "X-Auto-Response-Suppress": "All",
    }
    if original and original.message_id:
        headers["In-Reply-To"] = original.message_id
        headers["References"] = "\n ".join([*original.ancestors, original.message_id])
    if "MIME-Version" not in mail:
        headers["MIME-Version"] = "1.0"
    for name, value in headers.items():
        mail.set_raw(name, value)
    return mail.as_bytes()


class SmtpSender:
    """Sends mail through the configured SMTP server."""

    def __init__(self, settings: Settings, context: ssl.SSLContext) -> None:
        self._settings, self._context = settings, context
        self._pause_s = _FIRST_PAUSE_S

    async def send(self, to: str, mail: bytes) -> None:
        settings, is_signed_in = self._settings, False
        smtp = aiosmtplib.SMTP(
            hostname=settings.smtp_host,
            port=settings.smtp_port or _PORTS[settings.smtp_security],
            local_hostname=settings.address.rpartition("@")[2],  # not this machine's name
            use_tls=settings.smtp_security == "tls",
            start_tls=settings.smtp_security == "starttls",
            tls_context=self._context,
            timeout=_TIMEOUT_S,
        )
        try:
            await smtp.connect()
            await smtp.ehlo()
            if smtp.supports_extension("auth"):  # a relay may know this machine without it
                await smtp.login(settings.username or settings.address, settings.password)
            is_signed_in = True
            await smtp.sendmail(settings.address, [to], mail)
            self._pause_s = _FIRST_PAUSE_S
            with suppress(aiosmtplib.SMTPException, OSError):  # it is sent, and must not be sent again
                await smtp.quit(timeout=2)
        except aiosmtplib.SMTPRecipientsRefused as error:
            raise self._refusal(error.recipients[0], is_signed_in) from None
        except aiosmtplib.SMTPResponseException as error:
            raise self._refusal(error, is_signed_in) from None
        except (aiosmtplib.SMTPException, OSError) as error:
            raise ToolError(f"SMTP failed: {str(error)[:200] or type(error).__name__}") from None
        finally:
            smtp.close()

    def _refusal(self, error: aiosmtplib.SMTPResponseException, is_signed_in: bool) -> Exception:
        """A refused sign-in is not this mail's fault, so the mail waits for the settings to be mended."""
        words = f"{error.code} {one_line(error.message[:200])}"
        if error.code < 500 and _SLOW_DOWN.search(words):  # SMTP does not say for how long
            pause_s, self._pause_s = self._pause_s, min(2 * self._pause_s, _LONGEST_PAUSE_S)
            return RateLimitedError(pause_s)
        if error.code < 500:
            return ToolError(f"the SMTP server cannot take it now: {words}")
        if not is_signed_in or error.code == _SIGN_IN_FIRST:
            return ToolError(f"the SMTP server refuses the sign-in: {words}")
        return UndeliverableError(f"the SMTP server refused: {words}")
