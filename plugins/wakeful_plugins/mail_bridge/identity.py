"""Whose a mail is. Anyone can write a From header, so it takes the mail server's word (RFC 8601), or a signature."""

import re
from email.errors import MultipartInvariantViolationDefect
from email.parser import HeaderParser

UNVERIFIED = "unverified:"

_ADDRESS = re.compile(r"[a-z0-9.!#$%&'*+/=^_`{|}~-]{1,64}@[a-z0-9-]+(?:\.[a-z0-9-]+)*", re.IGNORECASE | re.ASCII)
_ADDRESS_LIMIT_CHARS = 200 - len(UNVERIFIED)
_FROM_LIMIT_CHARS, _RESULTS_LIMIT_CHARS = 2000, 20_000
_NAMED = re.compile(r"([^<>]*)<([^<>]*)>")
_RESULT = re.compile(r"([a-z0-9-]+)(?: ?/ ?[0-9]+)? ?= ?([a-z]+)(?= |$)")
_PROPERTY = re.compile(r" ([a-z0-9._-]+) ?= ?([^ ]*)")
_SINGLE = ("Subject", "Message-ID", "Date", "References", "In-Reply-To", "Content-Type", "Content-Transfer-Encoding")
_HARMLESS = re.compile(r"[\w.@-]+", re.ASCII)


def is_address(text: str) -> bool:
    return len(text) <= _ADDRESS_LIMIT_CHARS and bool(_ADDRESS.fullmatch(text))


def account_of(raw: bytes, authserv_id: str) -> str:
    """The From address, after `unverified:` unless the server vouches for it."""
    address, is_unambiguous = sender_of(raw)
    topmost = HeaderParser().parsestr(raw.decode("latin-1")).get("Authentication-Results", "")
    is_verified = is_unambiguous and vouches(topmost, authserv_id, address.rpartition("@")[2])
    return address if is_verified else UNVERIFIED + address


def sender_of(raw: bytes) -> tuple[str, bool]:
    """The From address, and whether the headers have only one reading. Raises ValueError unless there is just one."""
    headers = HeaderParser().parsestr(raw.decode("latin-1"))  # read as GBK, a byte could swallow a backslash
    [sender] = headers.get_all("From", [])
    if len(sender) > _FROM_LIMIT_CHARS:
        raise ValueError("From is too long")
    name, address = "", _bare(sender)
    if named := _NAMED.fullmatch(address):
        name, address = named[1].strip(" "), named[2].strip(" ")
    if not is_address(address):
        raise ValueError("From is not one address")
    # Where two parsers could differ, another From may have been vouched for than the one that is read here.
    is_unambiguous = (
        (name == address or not re.search("[@:;]", name))
        and all(isinstance(each, MultipartInvariantViolationDefect) for each in headers.defects)  # it has no body
        and not (headers.get_payload() or headers.get_unixfrom())
        and all(len(headers.get_all(name, [])) < 2 for name in _SINGLE)  # DKIM signs the lowest, and the top is read
        and not re.search(rb"\r(?!\n)|\0", raw)
    )
    return address.lower(), is_unambiguous


def vouches(header: str, authserv_id: str, domain: str) -> bool:
    """Whether this Authentication-Results is that server's, and has DMARC or DKIM passing for exactly that domain."""
    if not authserv_id or len(header) > _RESULTS_LIMIT_CHARS:
        return False
    try:
        server, *clauses = (each.strip() for each in _bare(header).encode("ascii", "replace").decode().split(";"))
    except ValueError:
        return False
    if server.lower().removesuffix(" 1") != authserv_id.strip().lower():
        return False
    results = [result for clause in clauses if (result := _result_of(clause.lower()))]
    dmarc = [(verdict, properties.get("header.from")) for method, verdict, properties in results if method == "dmarc"]
    if len(dmarc) > 1 or any(verdict == "fail" for verdict, _ in dmarc):
        return False  # a pass beside these may be the sender's words, which the server has copied without quotes
    return dmarc == [("pass", domain)] or any(
        (method, verdict, _signer_of(properties)) == ("dkim", "pass", domain) for method, verdict, properties in results
    )


def _signer_of(properties: dict[str, str]) -> str:
    return properties.get("header.d", properties.get("header.i", "").rpartition("@")[2])


def _result_of(clause: str) -> tuple[str, str, dict[str, str]] | None:
    """Its method, its verdict and its properties, of which it has none if they are in any doubt."""
    if not (result := _RESULT.match(clause)):
        return None
    properties: dict[str, str] = {}
    at = result.end()
    while (found := _PROPERTY.match(clause, at)) and found[1] not in properties:
        properties[found[1]], at = found[2], found.end()
    return result[1], result[2], properties if at == len(clause) else {}


def _bare(header: str) -> str:
    """With a space for each comment, and `?` for each quoted string, unless that is a simple value after a `=`."""
    kept: list[str] = []
    quoted: list[str] | None = None
    depth, is_value = 0, False
    for piece in re.findall(r"\\.|.", header, re.DOTALL):
        if quoted is not None:
            if piece == '"':
                kept.append(text if _HARMLESS.fullmatch(text := "".join(quoted)) and is_value else "?")
                quoted, is_value = None, False
            else:
                quoted.append(piece)
        elif depth or piece == "(":
            depth += (piece == "(") - (piece == ")")
            kept.append(" ")
        elif piece == '"':
            quoted = []
        elif piece == ")" or piece.startswith("\\"):
            raise ValueError("a stray character")
        else:
            kept.append(piece)
            is_value = piece == "="
    if depth or quoted is not None:
        raise ValueError("a comment or a quoted string has no end")
    return re.sub(r"[ \t\r\n]+", " ", "".join(kept)).strip(" ")
