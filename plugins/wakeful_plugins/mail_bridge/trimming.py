"""Keeps what the sender wrote this time."""

import re
from itertools import groupby

_REPLY = re.compile(r"(re|aw|sv|回复|回覆|答复) ?[:：]", re.IGNORECASE)
_FORWARD = re.compile(r"(fwd?|wg|tr|转发|轉寄) ?[:：]", re.IGNORECASE)
_ONE_LINE_COMMAND = re.compile(r"/(stop|status|new|help|approve|always|deny|usage|model|compact)(\s|$)", re.IGNORECASE)
_COMMAND = re.compile(r"/\w+(\s|$)")
_SIGNATURE = re.compile(
    r"--|Sent from my [\w ]{1,20}|Get Outlook for \w+( ?[<(]\S+)?|发自我的.{1,12}|从我的.{1,12}发送"
)
_FORWARDED = re.compile(r"[- ]*(Forwarded message|Begin forwarded message:|转发的?邮件)[- ]*", re.IGNORECASE)
_SIGNATURE_LIMIT_LINES = 8
_ATTRIBUTION = re.compile(r"(wrote|writes|schrieb.*|a écrit|escribió|写道|寫道) ?[:：]$")
_ATTRIBUTION_START = re.compile(r"(On|Am|Le|El) .*\d|在 ?\d")
_DIVIDER = re.compile(r"[-_ ]{4,}(Original( Message)?|原始邮件|原始郵件|回复的原邮件)[-_ ]{4,}", re.IGNORECASE)
_FROM = re.compile(r"\*?(From|Von|De|发件人) ?[:：]")
_NEXT_FIELD = re.compile(r"\*?(Sent|Date|Gesendet|Envoyé|发送时间) ?[:：]")
_MARKER_LIMIT_CHARS = 300


def said_in(body: str, subject: str, has_parent: bool) -> str:
    """A new thread's subject is part of it. A forwarded mail is kept whole, since it is the point."""
    lines = body.lstrip("\ufeff").splitlines()
    is_forward = bool(_FORWARD.match(subject)) or any(_FORWARDED.fullmatch(_marker(line)) for line in lines)
    is_reply = not is_forward and (has_parent or bool(_REPLY.match(subject)))
    if is_reply:
        lines = _without_history(lines)
    if not is_forward:
        lines = _without_signature(lines)
    text = "\n".join(_without_quote(lines) if is_reply else lines).strip()
    if _ONE_LINE_COMMAND.match(text):  # whatever follows is a signature that has no mark
        return text.partition("\n")[0].strip()
    if is_reply or not subject or _COMMAND.match(text):
        return text
    return f"Subject: {subject}\n\n{text}" if text else subject


def unflowed(body: str, deletes_space: bool) -> str:
    """Joins the lines that format=flowed has wrapped (RFC 3676)."""
    pieces: list[str] = []
    open_depth = None
    for line in body.splitlines():
        depth = len(line) - len(text := line.lstrip(">"))
        text = text.removeprefix(" ")
        if depth != open_depth or text == "-- ":
            pieces.append("\n" + ">" * depth + " " * bool(depth))
        open_depth = depth if text.endswith(" ") and text != "-- " else None
        pieces.append(text[:-1] if deletes_space and open_depth is not None else text)
    return "".join(pieces)[1:]


def _without_signature(lines: list[str]) -> list[str]:
    """A mark with much of the sender's own text below it is only a separator."""
    own = [number for number, line in enumerate(lines) if line.strip() and not line.startswith(">")]
    marks = (number for number in own[-_SIGNATURE_LIMIT_LINES - 1 :] if _SIGNATURE.fullmatch(_marker(lines[number])))
    return lines[: lines.index("-- ") if "-- " in lines else next(marks, None)]


def _without_history(lines: list[str]) -> list[str]:
    """The kind that has no `>`, and runs from a divider or a block of headers to the end."""
    for number, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=False)):
        if _DIVIDER.fullmatch(_marker(line)) or (_FROM.match(line) and _NEXT_FIELD.match(following)):
            kept = lines[:number]
            while kept and not kept[-1].strip("_- \xa0"):
                kept.pop()
            return kept
    return lines


def _without_quote(lines: list[str]) -> list[str]:
    """Quotes that are answered one by one stay, since the answers need them."""
    runs: list[tuple[bool, list[str]]] = []
    for is_quote, group in groupby(lines, lambda line: line.startswith(">")):
        run = list(group)
        if is_quote and runs and not runs[-1][0]:
            _drop_attribution(runs[-1][1])
        runs.append((is_quote, run))
    runs = [(is_quote, run) for is_quote, run in runs if "".join(run).strip()]
    while runs and runs[-1][0]:
        runs.pop()
    if sum(not is_quote for is_quote, _ in runs) == 1:
        runs = runs[-1:]
    return [line for _, run in runs for line in run]


def _drop_attribution(lines: list[str]) -> None:
    end = max((number + 1 for number, line in enumerate(lines) if line.strip()), default=0)
    if end and _ATTRIBUTION.search(last := _marker(lines[end - 1])):
        is_wrapped = end > 1 and not _ATTRIBUTION_START.match(last) and _ATTRIBUTION_START.match(lines[end - 2])
        del lines[end - 1 - bool(is_wrapped) :]


def _marker(line: str) -> str:
    return line.rstrip().replace("\xa0", " ") if len(line) <= _MARKER_LIMIT_CHARS else ""
