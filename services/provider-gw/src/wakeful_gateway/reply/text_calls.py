"""Reads a tool call that a model wrote as text, in the form that its chat template taught it.

A call is some opening tags, one of `_FORMS`, and some closing tags. Nothing is repaired: a guess at the end of a cut
call could run the wrong thing.
"""

import ast
import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

_WRAPPERS = {
    "<tool_call>": "</tool_call>",  # Hermes, Qwen, SmolLM, GLM
    "<tool_calls>": "</tool_calls>",
    "<function_calls>": "</function_calls>",
    "<TOOLCALL>": "</TOOLCALL>",  # Nemotron
    "<seed:tool_call>": "</seed:tool_call>",
    "<minimax:tool_call>": "</minimax:tool_call>",
    "[TOOL_CALLS]": "</s>",  # Mistral
    "<|python_tag|>": "<|eom_id|>",  # Llama
    "<|tool_call|>": "<|/tool_call|>",  # Granite, Phi
    "<|tool_call_start|>": "<|tool_call_end|>",  # LFM
    "<|tool_calls_section_begin|>": "<|tool_calls_section_end|>",  # Kimi
    "<|tool_call_begin|>": "<|tool_call_end|>",
    "<｜tool▁calls▁begin｜>": "<｜tool▁calls▁end｜>",  # DeepSeek
    "<｜tool▁call▁begin｜>": "<｜tool▁call▁end｜>",
    "<|tool_call>": "<tool_call|>",  # Gemma
    "<start_function_call>": "<end_function_call>",
}
OPENINGS = (*_WRAPPERS, "<function=", "<function name=", "<invoke name=", "<｜DSML｜", "<|DSML|", "to=functions.")

_DSML = r"(?:[｜|]DSML[｜|] ?)?"
_NAME = r"(?:functions\.)?(?P<name>[A-Za-z_][A-Za-z0-9_.-]{0,127}+)"
_OPENING_TAGS = re.compile(
    rf"(?:\s*+(?:{'|'.join(map(re.escape, _WRAPPERS))}|<{_DSML}(?:function_|tool_)?calls>|```json)){{0,4}}"
    r"(?:(?:<\|start\|>assistant)?(?:<\|channel\|>\w++)? ?to=)?"  # gpt-oss
)
_CLOSING_TAGS = re.compile(
    rf"(?:\s*+(?:{'|'.join(map(re.escape, _WRAPPERS.values()))}|</{_DSML}(?:function_|tool_)?calls>"
    r"|<\|call\|>|```(?=\s*+(?:<|\Z))))*+"
)
_BEFORE_ARGUMENTS = (
    r"(?:\s*+(?::\d++|\[CALL_ID\]\w*+|\[ARGS\]|<\|tool_call_argument_begin\|>|<｜tool▁sep｜>|(?:```)?json"
    r"|<\|channel\|>\w++|<\|constrain\|>|<\|message\|>)){0,6}+"
)
_PARAMETER = re.compile(
    r"<parameter=(?P<qwen>[^<>\n]++)>|<arg_key>(?P<glm>[^<>\n]++)</arg_key>\s*+<arg_value>"
    rf"""|<{_DSML}param(?:eter)? name=["']?(?P<key>[^<>"'\n]++)["']?(?: string="(?:true|(?P<json>false))")?>"""
)
_PARAMETER_END = re.compile(rf"</{_DSML}(?:param|parameter|arg_value)>")
_PARAMETERS_END = re.compile(rf"</{_DSML}(?:function|invoke)>|(?=</tool_call>)")
_STRING = r"""(?P<quote><\|"\|>|<escape>)(?P<raw>.*?)(?:(?P=quote)|\Z)|"(?:[^"\\]|\\.)*+"?"""
_GEMMA_TOKEN = re.compile(rf"{_STRING}|(?<=[{{,])\s*+(?P<key>[\w.-]++)(?=\s*+:)", re.DOTALL)
_BRACKET = re.compile(rf"{_STRING}|'(?:[^'\\]|\\.)*+'?|(?P<open>[(\[{{])|(?P<close>[)\]}}])", re.DOTALL)
_JSON_NAME = re.compile(rf"""["']name["']\s*+:\s*+["']{_NAME}["']""")
_NEXT_OBJECT = re.compile(r'\s*+[;,]?\s*+(?=\{\s*+")')
_LEFTOVER = re.compile(r'\s*+[,"\]}]')
_SPACE = re.compile(r"\s*+")
_JSON = json.JSONDecoder(strict=False)  # models put real line breaks in strings
_LEGAL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class TextCall(NamedTuple):
    name: str
    arguments: str  # JSON, which may yet turn out to be no object


class UnreadableError(Exception):
    """`name` is the tool's, if that much could be made out."""

    def __init__(self, name: str, problem: str = "the call is not well formed") -> None:
        super().__init__(problem)
        self.name = name if _LEGAL_NAME.fullmatch(name) else ""


_Read = tuple[list[TextCall], int]  # and where they end


def read_calls(text: str, start: int) -> _Read | None:
    """None if nothing like a call follows the opening at `start`. Raises UnreadableError."""
    position = _after(_SPACE, text, after_opening(text, start))
    for pattern, read in _FORMS:
        if head := pattern.match(text, position):
            name = head.groupdict().get("name", "")
            try:
                calls, end = read(text, head, name)
                if _LEFTOVER.match(text, end) or not all(_LEGAL_NAME.fullmatch(call.name) for call in calls):
                    raise ValueError
            except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):  # the last is Python's parser's
                named = _JSON_NAME.search(text, position, position + 200)
                raise UnreadableError(name.removesuffix(".call") or (named["name"] if named else "")) from None
            return calls, _after(_CLOSING_TAGS, text, end)
    return None


def after_opening(text: str, start: int) -> int:
    return _after(_OPENING_TAGS, text, start)


def _after(pattern: re.Pattern[str], text: str, position: int) -> int:
    if not (found := pattern.match(text, position)):
        raise ValueError
    return found.end()


def _call(name: str, arguments: object) -> TextCall:
    return TextCall(name.removeprefix("functions."), arguments if isinstance(arguments, str) else json.dumps(arguments))


def _objects(text: str, head: re.Match[str], _: str) -> _Read:
    calls: list[TextCall] = []
    following: re.Match[str] | None = head
    while following:
        value, end = _JSON.raw_decode(text, following.end())
        calls += map(_from_object, value if isinstance(value, list) else [value])
        following = _NEXT_OBJECT.match(text, end)
    return calls, end


def _from_object(value: Any) -> TextCall:
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    if not isinstance(value, dict) or not isinstance(name := value.pop("name", None), str):
        raise ValueError
    if (key := next((key for key in ("arguments", "parameters", "args") if key in value), None)) is None:
        return _call(name, value)  # small models put them beside the name
    arguments = value.pop(key) or {}
    beside = {key: each for key, each in value.items() if key not in ("id", "type", "index")}
    return _call(name, beside | arguments if isinstance(arguments, dict) else arguments)


def _json_arguments(text: str, head: re.Match[str], name: str) -> _Read:
    arguments, end = _JSON.raw_decode(text, _after(_SPACE, text, head.end()))
    return [_call(name, arguments)], end


def _tagged_arguments(text: str, head: re.Match[str], name: str) -> _Read:
    """Values stay text, and the kernel reads them by the tool's schema."""
    arguments: dict[str, Any] = {}
    position = _after(_SPACE, text, head.end())
    if text.startswith("{", position):
        arguments, position = _JSON.raw_decode(text, position)
    while tag := _PARAMETER.match(text, position := _after(_SPACE, text, position)):
        closing = _PARAMETER_END.search(text, tag.end())
        if not closing or _PARAMETER.search(text, tag.end(), closing.start()):
            raise ValueError
        value, position = text[tag.end() : closing.start()], closing.end()
        if tag["qwen"]:
            value = value.removeprefix("\n").removesuffix("\n")
        arguments[(tag["qwen"] or tag["glm"] or tag["key"]).strip()] = _JSON.decode(value) if tag["json"] else value
    return [_call(name, arguments)], _after(_PARAMETERS_END, text, position)


def _gemma_arguments(text: str, head: re.Match[str], name: str) -> _Read:
    """JSON, but with bare keys, and a token for the quotation mark."""

    def as_json(token: re.Match[str]) -> str:
        return json.dumps(token["key"] or token["raw"]) if token["key"] or token["quote"] else token[0]

    end = _end_of_brackets(text, head.end())
    return [_call(name, _JSON.decode(_GEMMA_TOKEN.sub(as_json, text[head.end() : end])))], end


def _python_calls(text: str, head: re.Match[str], _: str) -> _Read:
    end = _end_of_brackets(text, head.start())
    tree, calls = ast.parse(text[head.start() : end], mode="eval").body, []
    for node in tree.elts if isinstance(tree, ast.List) else [tree]:
        if not isinstance(node, ast.Call) or node.args or not all(each.arg for each in node.keywords):
            raise ValueError
        arguments = {each.arg: ast.literal_eval(_JsonWords().visit(each.value)) for each in node.keywords}
        calls.append(_call(ast.unparse(node.func).removesuffix(".call"), arguments))
    return calls, end


class _JsonWords(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(json.loads(node.id))  # true, false or null


def _end_of_brackets(text: str, start: int) -> int:
    depth = 0
    for token in _BRACKET.finditer(text, start):
        depth += bool(token["open"]) - bool(token["close"])
        if token["close"] and not depth:
            return token.end()
    raise ValueError


_FORMS: list[tuple[re.Pattern[str], Callable[[str, re.Match[str], str], _Read]]] = [
    (re.compile(head), read)
    for head, read in [
        (
            rf"""<{_DSML}(?:function=|(?:function|invoke) name=)["']?{_NAME}["']?>(?=\s*+(?:[<{{]|\Z))""",
            _tagged_arguments,
        ),
        (rf"{_NAME}(?=\s*+<arg_key>|\n?</tool_call>)", _tagged_arguments),
        (rf"call:{_NAME}(?=\{{)", _gemma_arguments),
        (rf"(?:function<｜tool▁sep｜>)?{_NAME}{_BEFORE_ARGUMENTS}(?:(?=\s*+\{{)|(?<=[>\]]))", _json_arguments),
        (rf"\[?{_NAME}\(", _python_calls),
        (r"(?=\{|\[\s*+(?:[{\]]|\Z))", _objects),
    ]
]
