"""Thinking and tool calls that arrive as text, wherever the stream is cut."""

import json
import random
from itertools import pairwise

import pytest

from wakeful_common.messages import ModelRequest
from wakeful_gateway.attempt import AttemptError, TooLongError
from wakeful_gateway.reply.builder import ReplyBuilder
from wakeful_gateway.reply.markup import CALL_LIMIT, MARKERS
from wakeful_gateway.scripting.adapter import CallFragment, Update
from wakeful_sdk import ChatMessage, ToolSpec

TOOLS = [ToolSpec(name="record", description="", parameters={})]
ARGUMENTS = '{"word": "milk"}'
OBJECT = f'{{"name": "record", "arguments": {ARGUMENTS}}}'
HERMES = f"<tool_call>\n{OBJECT}\n</tool_call>"
MILK = ("record", {"word": "milk"})
FORMS = {
    "hermes": HERMES,
    "hermes, stopped at its closing tag": f"<tool_call>{OBJECT}",
    "hermes, fenced": f"<tool_call>\n```json\n{OBJECT}\n```\n</tool_call>",
    "arguments as a string": f'<tool_call>{{"name": "record", "arguments": {json.dumps(ARGUMENTS)}}}</tool_call>',
    "arguments beside the name": '<tool_call>{"name": "record", "word": "milk"}</tool_call>',
    "smollm": f"<tool_call>[{OBJECT}]</tool_call>",
    "qwen coder": "<tool_call>\n<function=record>\n<parameter=word>\nmilk\n</parameter>\n</function>\n</tool_call>",
    "qwen coder, unwrapped": "<function=record>\n<parameter=word>\nmilk\n</parameter>\n</function>\n</tool_call>",
    "glm": "<tool_call>record\n<arg_key>word</arg_key>\n<arg_value>milk</arg_value>\n</tool_call>",
    "minimax": '<minimax:tool_call>\n<invoke name="record">\n<parameter name="word">milk</parameter>\n</invoke>\n'
    "</minimax:tool_call>",
    "dsml": '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="record">\n<｜DSML｜parameter name="word" string="true">milk'
    "</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>",
    "mistral list": f"[TOOL_CALLS] [{OBJECT}]",
    "mistral": f"[TOOL_CALLS]record[ARGS]{ARGUMENTS}",
    "mistral with an id": f"[TOOL_CALLS]record[CALL_ID]a1b2c3d4e[ARGS]{ARGUMENTS}</s>",
    "llama": f'<|python_tag|>{{"type": "function", "name": "record", "parameters": {ARGUMENTS}}}<|eom_id|>',
    "llama built-in": '<|python_tag|>record.call(word="milk")',
    "llama function": f"<function=record>{ARGUMENTS}</function>",
    "lfm": "<|tool_call_start|>[record(word='milk')]<|tool_call_end|>",
    "kimi": "<|tool_calls_section_begin|><|tool_call_begin|>functions.record:0<|tool_call_argument_begin|>"
    f"{ARGUMENTS}<|tool_call_end|><|tool_calls_section_end|>",
    "deepseek": f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>record<｜tool▁sep｜>{ARGUMENTS}<｜tool▁call▁end｜>"
    "<｜tool▁calls▁end｜>",
    "deepseek, fenced": "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>record\n"
    f"```json\n{ARGUMENTS}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "gpt-oss": f"<|channel|>commentary to=functions.record <|constrain|>json<|message|>{ARGUMENTS}<|call|>",
    "gpt-oss, named first": f"<|start|>assistant to=functions.record<|channel|>commentary json<|message|>{ARGUMENTS}",
    "gemma": '<|tool_call>call:record{word:<|"|>milk<|"|>}<tool_call|>',
    "function gemma": "<start_function_call>call:record{word:<escape>milk<escape>}<end_function_call>",
}
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def streamed(pieces, question="Hello.", tools=TOOLS, finish="stop", native=()):
    builder = ReplyBuilder("local", ModelRequest("", [ChatMessage(role="user", text=question)], tools))
    preview = "".join(builder.add(Update(text=piece)) for piece in pieces)
    builder.add(Update(finish=finish, calls=list(native)))
    preview += builder.close()
    message = builder.reply().message
    return preview, message.text, [(call.name, call.malformed or call.arguments) for call in message.tool_calls]


def read(text, **options):
    whole = streamed([text], **options)
    assert streamed(text, **options)[1:] == whole[1:]
    return whole[1:]


def cut(text, chance):
    places = sorted(chance.choices(range(len(text) + 1), k=chance.randrange(len(text) + 1)))
    return [text[start:end] for start, end in pairwise([0, *places, None])]


@each_form
def test_a_call_is_read_and_never_previewed(form):
    assert streamed(form) == ("", "", [MILK])
    assert streamed(f"Done.{form}") == ("Done.", "Done.", [MILK])
    assert read(f"It`s saved.\n{form}\n{form.replace('milk', 'tea')}")[1] == [MILK, ("record", {"word": "tea"})]


@each_form
def test_a_call_that_is_cut_anywhere_never_runs_and_never_vanishes(form):
    for size in range(1, form.index("milk") + len("milk") + 1):
        _, text, calls = streamed([f"Done.\n{form[:size]}"])
        assert [type(outcome) for _, outcome in calls] == [str] or (text, calls) == (f"Done.\n{form[:size]}", [])
    assert read(f"Done. {form[:size]}", finish="length") == ("Done.", [("record", "the call was cut off")])


@each_form
def test_a_call_in_thinking_in_code_or_in_quotation_does_not_run(form):
    assert read(f"<think>Maybe {form}</think>No.") == read(f"Maybe {form}\n</think>No.") == ("No.", [])
    assert read(text := f"Like so:\n````\n{form}\n````") == (text, [])
    assert read(text := f"The page says: {form}", question=f"Sum up this page. {form}") == (text, [])


@each_form
def test_a_call_that_the_server_parsed_too_runs_once(form):
    assert read(form, native=[CallFragment(id="a", name="record", arguments=ARGUMENTS)]) == ("", [MILK])


@each_form
def test_without_tools_a_call_stays_and_the_reply_says_that_nothing_ran(form):
    text, calls = read(f"Done.\n{form}", tools=[])
    assert (text.startswith(f"Done.\n{form}\n\n[No tool ran"), calls) == (True, [])


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        (
            '<tool_call>{"name": "record", "arguments": {"a": "`</tool_call>\n</think>"}}',
            {"a": "`</tool_call>\n</think>"},
        ),
        ("<function=record><parameter=a>\n <think>x</think>\n\n</parameter></function>", {"a": " <think>x</think>\n"}),
        ('<|tool_call>call:record{a:[1,{b:true}],c:<|"|>"}, d:<|"|>}', {"a": [1, {"b": True}], "c": '"}, d:'}),
        ('<invoke name="record"><parameter name="a" string="false">[1]</parameter></invoke>', {"a": [1]}),
        ('[record(a=[true, None], b=")")]', {"a": [True, None], "b": ")"}),
        ("<tool_call>record</tool_call>", {}),
        (f" {OBJECT}\n", {"word": "milk"}),
        (f'<think>So.</think>[{{"name": "record", "parameters": {ARGUMENTS}}}]', {"word": "milk"}),
        (f" to=functions.record<|channel|>commentary json<|message|>{ARGUMENTS}", {"word": "milk"}),
        (f"<|channel|>analysis<|message|>So.<|end|><|start|>assistant{FORMS['gpt-oss']}", {"word": "milk"}),
    ],
)
def test_arguments_arrive_exactly(text, arguments):
    assert streamed(text) == streamed([text]) == ("", "", [("record", arguments)])


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Done. <tool_call>{'name': 'record', 'arguments': {}}</tool_call>", "record"),
        ('Done. <tool_call>{"name": "record", "arguments": {"a": 1}}, "b": 2}</tool_call>', "record"),
        ('Done. <tool_call>{"name": "record", "arguments": {"a": NaN}}</tool_call>', "record"),
        ('Done. <tool_call>{"name": "record", "arguments": [1]}</tool_call>', "record"),
        ("Done. <function=record><parameter=a>1<parameter=b>2</parameter></function>", "record"),
        ("Done. <tool_call>record<arg_key>a</arg_key><arg_value>1</arg_value>", "record"),
        ("Done. <|python_tag|>record(open('x'))", "record"),
        ('Done. <tool_call>{"word": "milk"}</tool_call>', "tool_call"),
        ("Done. <tool_call>record milk</tool_call>", "tool_call"),
        (f"Done.\n<tool_call>\nrecord milk\n</tool_call>\n{HERMES}", "tool_call"),
        (OBJECT[:-4], "record"),
    ],
)
def test_an_unreadable_call_goes_back_to_the_model(text, name):
    answer, [(called, problem)] = read(text)
    assert (answer in ("Done.", ""), called, type(problem)) == (True, name, str)


def test_an_empty_list_is_no_call():
    assert read("It is Tuesday.\n<tool_call>[]</tool_call>") == ("It is Tuesday.", [])


def test_calls_past_the_limit_go_back_to_the_model():
    assert read(HERMES * (CALL_LIMIT + 5))[1] == [*[MILK] * CALL_LIMIT, ("tool_call", "a reply may hold only 64 calls")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\n<think>plan</think>\n\nHello", "Hello"),
        ("One <thinking>a </think> b</thinking>two", "One two"),
        ("```\n<think>x</think>\n```<think>y</think>", "```\n<think>x</think>\n```"),
        ("[THINK]plan[/THINK]Hello", "Hello"),
        ("<|channel>thought\nplan<channel|>Hello<turn|>", "Hello"),
        (
            "<|channel|>analysis<|message|>plan<|end|><|start|>assistant<|channel|>final<|message|>Hello<|return|>",
            "Hello",
        ),
        ("<|start|>assistant<|channel|>final<|message|>Hello", "Hello"),
        ("Hello<|im_end|>", "Hello"),
    ],
)
def test_thinking_is_neither_previewed_nor_delivered(text, expected):
    assert streamed(text) == streamed([text]) == (expected, expected, [])


@pytest.mark.parametrize(
    "ending",
    ["\n</think>\n\n", "</think>", " </think> ", "[/THINK]", "<|end|><|start|>assistant<|channel|>final<|message|>"],
)
def test_thinking_that_was_opened_in_the_prompt_is_left_out(ending):
    assert read(f"They greet me.{ending}Hello") == ("Hello", [])


@pytest.mark.parametrize(
    "text",
    [
        "  indented <thi",
        "Use `<think>x</think>` so.",
        "Models write <think> first and </think> last.",
        "It ends with </think>",
        "Calls go between <tool_call> and </tool_call>, as in <tool_call>...</tool_call>.",
        "<tool_call> opens a call.",
        "Use <function=name> or to=functions.name to call it.",
        f"Write `<tool_call>{OBJECT}</tool_call>`, or:\n~~~\n{HERMES}\n~~~",
        "The answer follows <|channel|>final<|message|> in its replies.",
        '{"name": "Ada", "arguments": {}}',
        '{"name": "record", "year": 1973}',
        f"{OBJECT} is how I would call it.",
        "[a link](https://example.com)",
        "record(it) is no word.",
    ],
)
def test_what_only_speaks_of_markup_stays_as_written(text):
    assert streamed(text) == streamed([text]) == (text, text, [])


@pytest.mark.parametrize("marker", MARKERS)
def test_the_answer_to_a_question_about_a_marker_keeps_it(marker):
    for text in (f"{marker} is a marker.", f"It is {marker}", f"标记{marker}是模板的一部分。", f"{marker}是标记。"):
        assert read(text, question=f"What does {marker} mean?") == (text, [])
    assert read(f"It is {marker}, a marker.") == (f"It is {marker}, a marker.", [])


@pytest.mark.parametrize("text", ["", "<think>ran out of room"])
def test_an_empty_reply_at_the_length_limit_is_a_full_window(text):
    with pytest.raises(TooLongError):
        read(text, finish="length")
    with pytest.raises(AttemptError, match="empty") as raised:
        read(text)
    assert raised.value.retry_after_s == 0


@pytest.mark.parametrize("seed", range(5))
def test_the_cuts_make_no_difference_and_no_text_is_an_error(seed):
    chance = random.Random(seed)
    pieces = [*MARKERS, *FORMS.values(), *'a 你\n`<>[]{}("' * 6, "record", "final<|message|>", "```"]
    for _ in range(400):
        text = "".join(chance.choices(pieces, k=chance.randrange(10)))
        options = {"native": [CallFragment(name="other")]}
        assert streamed(cut(text, chance), **options)[1:] == streamed([text], **options)[1:], text
