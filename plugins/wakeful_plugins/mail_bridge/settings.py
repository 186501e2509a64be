"""What the owner sets."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from wakeful_sdk import Secret

_Security = Literal["tls", "starttls", "plain"]
_SECURITY = Meta(description="`plain` sends the password and all mail unencrypted")
_PORT = Meta(ge=0, le=65535, description="0 is the usual one for that security")


class Settings(Struct, kw_only=True):
    address: Annotated[str, Meta(pattern=r"^[\w.+'-]+@[A-Za-z0-9.-]+$", description="The agent's own, not yours")]
    password: Annotated[Secret, Meta(description="For IMAP and SMTP; often an app password")]
    imap_host: Annotated[str, Meta(min_length=1, description="Such as imap.example.com")]
    smtp_host: Annotated[str, Meta(min_length=1, description="Such as smtp.example.com")]
    authserv_id: Annotated[
        str, Meta(description="The first word of your mail server's Authentication-Results, if you trust that")
    ] = ""
    dns_server: Annotated[
        str,
        Meta(pattern=r"^([0-9.]+(:[0-9]{1,5})?)?$", description="For DKIM keys, in place of the system's: IP[:PORT]"),
    ] = ""
    username: Annotated[str, Meta(description="If it is not the address")] = ""
    imap_security: Annotated[_Security, _SECURITY] = "tls"
    imap_port: Annotated[int, _PORT] = 0
    smtp_security: Annotated[_Security, _SECURITY] = "tls"
    smtp_port: Annotated[int, _PORT] = 0
    ca_certificate: Annotated[str, Meta(description="PEM text to trust, in place of the system's authorities")] = ""
    folder: Annotated[str, Meta(min_length=1, description="The one that is read")] = "INBOX"
    poll_s: Annotated[float, Meta(ge=1, le=600, description="The longest time between looks for new mail")] = 60
    mails_per_hour: Annotated[int, Meta(ge=1, le=1000, description="The most that are taken from one account")] = 60
    agents: Annotated[str, Meta(description="Addresses of other agents to talk with, separated by commas")] = ""
    agent_mails_per_thread: Annotated[int, Meta(ge=1, le=100, description="The most from an agent in a thread")] = 10
    agent_mails_per_hour: Annotated[int, Meta(ge=1, le=100, description="The most from an agent in an hour")] = 20
