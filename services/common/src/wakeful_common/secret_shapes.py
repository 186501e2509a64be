"""What credentials look like.

A search takes linear time, because no pattern can fail after reading far: it reads a bounded way, or stops where the
next match could begin, or matches loosely and leaves the verdict to `is_real`. Classes are ASCII, so a match never
takes in its neighbours in a script that has no spaces.
"""

import base64
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import compress
from typing import NamedTuple

OWN = "wakeful"  # the kind of Wakeful's own secrets, which are never given to a tool
OWN_PREFIX = "wakeful_"  # of those that it generates, so that a service which was not told them still knows them

SLICE_CHARS = 128 * 1024  # `re` holds the GIL, so one search of a long text stalls the event loop even from a thread
_OVERLAP_CHARS = 16 * 1024  # enough to tell that a match has begun
_SAMPLE_CHARS = 256
_B62, _B64URL = "[A-Za-z0-9]", r"[\w-]"

# Where a letter meets a digit, or a capital comes that starts no word. Names have few, and random text has many.
_SEAM = re.compile(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z](?![a-z]{2}))")
_STAND_IN = re.compile(
    r"(?i)\[secret|^[<{\[]|^\$[{(]|^%[(\w]\w*[%)]|[$#]\{|\{\w*\}|x{5}|\*{3}|\.{3}|(?-i:^\$[A-Z_a-z]+$)"
)
_CODE = re.compile(r"[*&!]*[A-Za-z_][\w.]*(?:[(\[]|::|->|\?\.)|[~.]{0,2}/[\w.-]+/|\w+://")
_NAME = re.compile(r"[*&@$:]*[A-Za-z_][A-Za-z0-9]*+(?:[._]++[A-Za-z][A-Za-z0-9]*+)+|(?i:pass(?:word|wd)?\d?)")
_ATTRIBUTE = re.compile(r"[a-z_][a-z0-9_]{0,19}(?:\.[a-z_][a-z0-9_]{0,19})+(?:$|[(\[])")  # base64.b64decode has seams
_TYPE = re.compile(r"[a-z](?:Key|Token|Secret)(?:\.[a-z_]+)?$")  # and so has Ed25519PrivateKey
_URL = re.compile(r"[<(]?[A-Za-z][\w+.-]{0,30}://")
_SENTENCE = re.compile(r"[A-Z][a-z]+(?: \S+){3}")  # "Must have 8 characters"
_EXAMPLE_PASSWORDS = frozenset(
    {"api-key", "pass", "passwd", "password", "pw", "pwd", "secret", "token", "x-oauth-basic"}
)


class Shape(NamedTuple):
    kind: str
    cue: str  # in lower case. Without it in the text the pattern is not tried, or even compiled.
    pattern: str  # the secret is the last group that matched, or else the whole
    is_real: Callable[[str], bool]


def _is_varied(value: str) -> bool:
    """Unlike the xxxx of a manual."""
    return len(set(value[-16:])) > 4


def _is_random(value: str) -> bool:
    return len(_SEAM.findall(value[:_SAMPLE_CHARS])) >= 3 and _is_varied(value)


def _is_key(value: str) -> bool:
    is_address = value.startswith("0x") and len(value) == 42  # "token: 0x…" names a coin
    is_code = _ATTRIBUTE.match(value) or _TYPE.search(value[-_SAMPLE_CHARS:])
    return _is_random(value) and not (is_address or is_code or value.startswith(("./", "../", "~/")))


def _is_quoted_password(value: str) -> bool:
    is_other = _STAND_IN.search(value) or _URL.match(value) or _SENTENCE.match(value)
    return bool(re.search(r"[\d!@#$%^&*+?]", value) or _is_random(value)) and not is_other


def _is_bare_password(value: str) -> bool:
    """Without quotes it may be code, such as `password = form.password1`."""
    is_code = _CODE.match(value) or _NAME.fullmatch(value)
    return _is_quoted_password(value) and (not is_code or (_is_random(value) and not _ATTRIBUTE.match(value)))


def _is_url_password(value: str) -> bool:
    is_port = re.match(r"\d+[,;)\]]", value)  # and the @ belongs to what follows the URL
    return not (is_port or value.lower() in _EXAMPLE_PASSWORDS or _STAND_IN.search(value))


def _is_authorization(value: str) -> bool:
    try:
        login = base64.b64decode(value, validate=True).decode()
    except ValueError:
        return _is_random(value)
    return (":" in login and login.isprintable()) or _is_random(value)


def _has_key_material(value: str) -> bool:
    return re.search("[A-Za-z0-9+/]{40}", value) is not None


def _prefixed(kind: str, cue: str, rest: str, is_real: Callable[[str], bool] = _is_varied) -> Shape:
    """It starts a word, or follows an escape in JSON or a URL. The literal leads, since `re` finds that fastest."""
    lead = re.escape(cue)
    start = rf"(?<!{_B62}{lead})|(?<=\\[nrt]{lead})|(?<=%[0-9A-F]{{2}}{lead})|(?<=\\u[0-9a-f]{{4}}{lead})"
    return Shape(kind, cue.lower(), f"{lead}(?:{start}){rest}", is_real)


_IS = r"""\\?["'`]?\*{0,2}[ \t]{0,20}(?:=>|:=|[:=\uff1a])\*{0,2}[ \t]{0,20}"""
_QUOTE = r"""\\?["'`]"""
_KEY = r"([\w+/~-][\w+/~.-]{14,}[\w+/~-]={0,2})"
_PASSWORD_CHAR = r"[!#-&(-\[\]-_a-~]"  # printable, but for quotes and the backslash
_BARE_CHAR = rf"""(?:{_PASSWORD_CHAR}|(?<=\w)["'`](?=\w))"""
# In a query or a connection string it ends at the next field. After ": " there is none.
_BARE_PASSWORD = (
    rf"(?:(?<=: )({_BARE_CHAR}{{8,1024}})|((?:(?![&;,][\w-]{{1,30}}=){_BARE_CHAR}){{8,1024}}))(?<![.,;:)\]}}])"
)
# Up to the quote that opened it. In `input("Password: ")` that quote closes a string, and code follows.
_PHRASE = r"(?![ ),;+.\]}])"
_PHRASE_PASSWORD = "|".join(
    rf"{quote}{_PHRASE}((?:\\[ -~]|(?![\\{quote}])[ -~]){{8,1024}}+){quote}"
    rf"|\\{quote}{_PHRASE}((?:(?!\\?{quote})[ -~]){{8,1024}}+)\\{quote}"
    for quote in "\"'`"
)
# A variable in capitals, or an account's: not first_pass or boarding_pass.
_PASS = "(?-i:_PASS)|(?:db|sql|pg|redis|smtp|imap|mail|ftp|ssh|vpn|wifi|mqtt|ldap|auth|login|user|admin|root)_pass"
_NOT_PAGING = "".join(
    rf"(?<!{word}token)(?<!{word}[_-]token)" for word in ("page", "next", "continuation", "pagination", "sync")
)


def _key_named(kind: str, cue: str, name: str) -> Shape:
    return Shape(kind, cue, f"(?i:{name}){_IS}(?:{_QUOTE})?{_KEY}", _is_key)


def _password_named(cue: str, name: str) -> Iterator[Shape]:
    quoted = rf"{_QUOTE}((?:{_PASSWORD_CHAR}|\\(?![\"'`])){{8,1024}}){_QUOTE}"
    yield Shape("password", cue, f"(?i:{name}){_IS}{quoted}", _is_quoted_password)
    yield Shape("password", cue, f"(?i:{name}){_IS}(?:{_PHRASE_PASSWORD})", _is_quoted_password)
    yield Shape("password", cue, f"(?i:{name}){_IS}{_BARE_PASSWORD}", _is_bare_password)


_ARMOUR = "[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
PRIVATE_KEY_HEADER = f"-----BEGIN {_ARMOUR}"
_WHOLE_KEY = rf"(?:[^-]++-(?!----)){{0,12}}[^-]*+-----END {_ARMOUR}"
_CUT_KEY = r"(?:(?:\s|\\[nr]){1,40}[A-Za-z0-9+/=]{16,}+)+"

# Of two that match the same text, the earlier names it.
SHAPES = (
    _prefixed(OWN, OWN_PREFIX, rf"{_B64URL}{{43}}(?!{_B64URL})", _is_random),
    Shape(OWN, "#code=", r"#code=(\d{10}\.[0-9a-f]{32})", _is_varied),
    Shape(OWN, "wakeful_session=", r"wakeful_session=(\d{10}\.[0-9a-f]{32})", _is_varied),
    _prefixed("guest-sign-in", "guest_", rf"{_B64URL}{{43}}(?!{_B64URL})", _is_random),
    _prefixed("client-token", "client_", rf"{_B64URL}{{43}}(?!{_B64URL})", _is_random),
    Shape("private-key", "-----begin", f"{PRIVATE_KEY_HEADER}(?:{_WHOLE_KEY}|{_CUT_KEY})", _has_key_material),
    _prefixed("private-key", "AGE-SECRET-KEY-1", "[A-Z0-9]{58}"),
    _prefixed("anthropic-key", "sk-ant-", f"{_B64URL}{{20,}}", _is_random),
    _prefixed("openrouter-key", "sk-or-", f"{_B64URL}{{20,}}", _is_random),
    _prefixed("api-key", "sk-", f"{_B64URL}{{20,}}", _is_random),  # OpenAI's, and the many that copy it
    _prefixed("groq-key", "gsk_", f"{_B62}{{40,}}"),
    _prefixed("xai-key", "xai-", f"{_B62}{{40,}}"),
    _prefixed("perplexity-key", "pplx-", f"{_B62}{{40,}}"),
    _prefixed("hugging-face-token", "hf_", f"{_B62}{{34,}}"),
    *(_prefixed("github-token", f"gh{letter}_", rf"{_B62}\w{{35,}}") for letter in "pousr"),
    _prefixed("github-token", "github_pat_", r"\w{60,}"),
    *(
        _prefixed("gitlab-token", f"gl{name}-", rf"{_B64URL}{{20,}}(?:\.[0-9a-z]{{2}}\.[0-9a-z]{{9}}\b)?")
        for name in ("pat", "dt", "rt", "ptt", "oas")
    ),
    _prefixed("slack-token", "xox", r"(?:e\.xox)?[abeoprs]-\d[A-Za-z0-9-]{16,}"),
    _prefixed("slack-token", "xapp-", r"\d-[A-Za-z0-9-]{16,}"),
    Shape("slack-webhook", "hooks.slack.com/", r"hooks\.slack\.com/[a-z]{1,12}/([A-Za-z0-9/]{30,})", _is_random),
    Shape("discord-webhook", "/api/webhooks/", rf"/api/webhooks/\d{{17,20}}/({_B64URL}{{60,}})", _is_random),
    Shape("telegram-token", ":aa", rf"(?<!\d)\d{{6,12}}:AA{_B64URL}{{32,}}", _is_varied),
    *(_prefixed("aws-key-id", prefix, f"[A-Z0-9]{{16}}(?!{_B62})") for prefix in ("AKIA", "ASIA")),
    _prefixed("google-key", "AIza", f"{_B64URL}{{35,}}"),
    _prefixed("google-secret", "GOCSPX-", f"{_B64URL}{{24,}}"),
    _prefixed("google-token", "ya29.", rf"(?:[a-z]\.)?{_B64URL}{{30,}}"),
    *(_prefixed("stripe-key", f"{role}k_", f"(?:live|test)_{_B62}{{20,}}") for role in "sr"),
    _prefixed("stripe-key", "whsec_", "[A-Za-z0-9+/]{24,}={0,2}"),
    _prefixed("npm-token", "npm_", f"{_B62}{{36,}}"),
    _prefixed("pypi-token", "pypi-AgE", f"{_B64URL}{{50,}}"),
    _prefixed("jwt", "eyJ", rf"{_B64URL}{{10,}}+(?:\.\.?{_B64URL}{{2,}}+){{0,4}}", lambda value: value.count(".") > 1),
    Shape(
        "authorization",
        "authorization",
        rf"(?i:authorization){_IS}(?:{_QUOTE})?(?:[A-Za-z-]{{3,12}} )?([\w+/~.-]{{7,}}[\w+/~-]={{0,2}})",
        _is_authorization,
    ),
    Shape("authorization", "bearer ", f"(?i:bearer) {_KEY}", _is_key),
    # A password that repeats the user's name is a default, as in postgres://postgres:postgres@localhost.
    Shape("password", "://", r"://([\w.%+~-]{0,128}+):(?!\1@)((?:(?![/?#])[!#-&(-~]){1,1024})@\w", _is_url_password),
    *(
        Shape("url-token", f"{name}=", rf"[?&;-](?i:{name})=([\w%+/~-]{{16,}}={{0,2}})", _is_key)
        for name in ("auth", "sig", "signature")
    ),
    Shape("api-key", "key=", rf"[?&]key={_KEY}", _is_key),
    _key_named("api-key", "key", "(?:api|access|secret|private|account|encryption|master|signing|auth)[ _-]?key"),
    _key_named("token", "token", f"token{_NOT_PAGING}"),
    _key_named("secret", "secret", "secret"),
    *(_key_named("api-key", name, name) for name in ("密钥", "令牌")),
    *_password_named("pass", "pass(?:word|wd|phrase)"),
    *_password_named("_pass", _PASS),
    *_password_named("pwd", "(?-i:[Pp]wd)|_pwd"),  # but not the shell's PWD
    *_password_named("密码", "密码"),
)
_CUES = tuple(shape.cue for shape in SHAPES)
_SUSPECT = re.compile(r"[!-~]{16}|[:=\uff1a]")  # every shape has one of these, and most messages have none


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


def shapes_in(text: str) -> Iterator[tuple[int, int, str]]:
    """The start, end and kind of each, in the order of SHAPES. They may overlap."""
    slices: dict[int, list[int]] = {}  # by a shape's place in SHAPES, the starts of those that have its cue
    for start in range(0, len(text), SLICE_CHARS):
        if _SUSPECT.search(piece := text[start : start + SLICE_CHARS + _OVERLAP_CHARS]):
            for place in compress(range(len(SHAPES)), map(piece.lower().__contains__, _CUES)):
                slices.setdefault(place, []).append(start)
    for place in sorted(slices):
        kind, _, pattern, is_real = SHAPES[place]
        for match in _matches(_compiled(pattern), text, slices[place]):
            if is_real(match[group := match.lastindex or 0]):
                yield *match.span(group), kind


def _matches(pattern: re.Pattern[str], text: str, slice_starts: list[int]) -> Iterator[re.Match[str]]:
    """Those that begin in these slices, however far they run."""
    position = 0
    for start in slice_starts:
        position, end = max(position, start), start + SLICE_CHARS
        while (seen := pattern.search(text, position, end + _OVERLAP_CHARS)) and seen.start() < end:
            match = seen if len(text) <= end + _OVERLAP_CHARS else pattern.match(text, seen.start())
            position = match.end() if match else seen.start() + 1
            if match:
                yield match
