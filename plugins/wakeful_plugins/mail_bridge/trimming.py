"""Tells what the sender wrote this time from what they quote or forward."""

import re
from itertools import groupby
from typing import NamedTuple

_REPLY = re.compile(r"(re|aw|sv|回复|回覆|答复) ?[:：]", re.IGNORECASE)
_FORWARD = re.compile(r"(fwd?|wg|tr|rv|enc|转发|轉寄|轉發|転送) ?[:：]", re.IGNORECASE)
_ONE_LINE_COMMAND = re.compile(
    r"/(stop|status|new|help|undo|approve|always|deny|usage|model|compact)(\s|$)", re.IGNORECASE
)
_COMMAND = re.compile(r"/\w+(\s|$)")
_SIGNATURE = re.compile(
    r"--|Sent from my [\w ]{1,20}|Get Outlook for \w+( ?[<(]\S+)?|发自我的.{1,12}|从我的.{1,12}发送"
)
_FORWARDED = re.compile(
    r"[- ]*(Forwarded message|Begin forwarded message:|转发的?邮件|下面是被转发的邮件：)[- ]*", re.IGNORECASE
)
_SIGNATURE_LIMIT_LINES = 8
_ATTRIBUTION = re.compile(r"(wrote|writes|schrieb.*|a écrit|escribió|写道|寫道|@\S+>.{0,30}) ?[:：]$")
_ATTRIBUTION_START = re.compile(r"(On|Am|Le|El) .*\d|在 ?\d")
_DIVIDER = re.compile(r"[-_ ]{4,}(Original( Message)?|原始邮件|原始郵件|回复的原邮件)[-_ ]{4,}", re.IGNORECASE)
_FROM = re.compile(r"\*?(From|Von|De|发件人) ?[:：]")
_NEXT_FIELD = re.compile(r"\*?(Sent|Date|Gesendet|Envoyé|发送时间) ?[:：]")
# A block of headers in any language: a field with a name and an address, and soon after it a field with a time.
_SENDER_FIELD = re.compile(r"\*?\w[\w -]{0,20}[:：].+[<\[]\S+@\S+[>\]]")
_TIME_FIELD = re.compile(r"\*?\w[\w -]{0,20}[:：].*\d{4}.*\d[:.]\d\d")
_MARKER_LIMIT_CHARS = 300


class Said(NamedTuple):
    text: str
    quoted: str


def said_in(
    body: str, subject: str, *, has_parent: bool = False, answers_agent: bool = False, has_attached_mail: bool = False
) -> Said:
    """A new thread's subject is part of its text. The history under a reply to the agent is dropped: it has that."""
    lines = body.lstrip("\ufeff").splitlines()
    is_forward = bool(_FORWARD.match(subject))
    start, is_history = _start_of_other_mail(lines)
    if is_forward and start == len(lines) and not has_attached_mail:  # nothing shows where the sender's words end
        start = 0
    is_reply = not is_forward and (has_parent or bool(_REPLY.match(subject)))
    text, answered, unanswered = _without_quotes(lines[:start])
    if _ONE_LINE_COMMAND.match(text):  # whatever follows is a signature that has no mark
        return Said(text.partition("\n")[0].strip(), "")
    other = "\n".join(lines[start:]).strip()
    if is_reply and answers_agent:
        unanswered, other = "", "" if is_history else other
    quoted = "\n".join(filter(None, [answered, unanswered, other]))
    if is_forward or other or (is_reply and unanswered):  # then the subject may be that mail's
        return Said(text, f"Subject: {subject}\n\n{quoted}".strip() if subject else quoted)
    if is_reply or not subject or _COMMAND.match(text):
        return Said(text, quoted)
    return Said(f"Subject: {subject}\n\n{text}" if text or quoted else subject, quoted)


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


def _start_of_other_mail(lines: list[str]) -> tuple[int, bool]:
    """Where a mail begins that is included with no `>`, and whether it is marked as a reply's history is."""
    for number, line in enumerate(lines):
        below = lines[number + 1 : number + 4]
        is_history = bool(
            _DIVIDER.fullmatch(_marker(line)) or (_FROM.match(line) and below and _NEXT_FIELD.match(below[0]))
        )
        is_headers = _SENDER_FIELD.fullmatch(_marker(line)) and any(_TIME_FIELD.match(_marker(it)) for it in below)
        if is_history or is_headers or _FORWARDED.fullmatch(_marker(line)):
            start = number
            while start and not lines[start - 1].strip("_- \xa0"):
                start -= 1
            return start, is_history
    return len(lines), False


def _without_quotes(lines: list[str]) -> tuple[str, str, str]:
    """The sender's words, the quotes that those answer one by one, and the other quotes.

    A quote that is answered leaves its number behind. So a line that a mail program has wrapped out of a quote never
    comes first, where it could be a command or an answer.
    """
    kept = _without_signature(lines)
    runs: list[tuple[bool, list[str]]] = []
    for is_quote, group in groupby(kept, lambda line: line.startswith(">")):
        if is_quote and runs:
            _drop_attribution(runs[-1][1])
        runs.append((is_quote, list(group)))
    runs = [(is_quote, run) for is_quote, run in runs if "".join(run).strip()]
    unanswered = [line for line in lines[len(kept) :] if line.startswith(">")]
    while runs and runs[-1][0]:
        unanswered[:0] = runs.pop()[1]
    own = [run for is_quote, run in runs if not is_quote]
    if len(own) == 1 and not own[0][0].strip() and not unanswered:  # one answer, set apart below the whole quote
        unanswered, runs = [line for _, run in runs[:-1] for line in run], runs[-1:]
    said, answered, count = [], [], 0
    for is_quote, run in runs:
        if is_quote:
            count += 1
            answered += [f"(quote {count})", *run]
        said += [f"(quote {count})"] if is_quote else run
    return "\n".join(said).strip(), "\n".join(answered), "\n".join(unanswered)


def _drop_attribution(lines: list[str]) -> None:
    end = max((number + 1 for number, line in enumerate(lines) if line.strip()), default=0)
    if end and _ATTRIBUTION.search(last := _marker(lines[end - 1])):
        is_wrapped = end > 1 and not _ATTRIBUTION_START.match(last) and _ATTRIBUTION_START.match(lines[end - 2])
        del lines[end - 1 - bool(is_wrapped) :]


def _marker(line: str) -> str:
    return line.rstrip().replace("\xa0", " ") if len(line) <= _MARKER_LIMIT_CHARS else ""
