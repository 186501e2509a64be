from hypothesis import given
from hypothesis import strategies as st

from tests.support.model import is_paired
from wakeful_kernel.state.repair import NO_OUTPUT, NO_RESULT, repair, tool_result
from wakeful_sdk import ChatMessage, ToolCall

call_ids = st.sampled_from("abc")
histories = st.lists(
    st.builds(
        ChatMessage,
        role=st.sampled_from(["user", "assistant", "tool"]),
        text=st.sampled_from(["", " ", "words"]),
        tool_calls=st.lists(st.builds(ToolCall, id=call_ids, name=st.just("tool")), max_size=3),
        tool_call_id=st.none() | call_ids,
    ),
    max_size=12,
)


@given(histories)
def test_any_history_comes_out_paired_and_stays_so(history):
    repaired = repair(history)
    assert is_paired(
        {"tool_call_id": message.tool_call_id}
        if message.role == "tool"
        else {"tool_calls": [{"id": call.id} for call in message.tool_calls]}
        for message in repaired
    )
    assert all(message.text.strip() or message.tool_calls for message in repaired)
    assert repair(repaired) == repaired


def test_results_move_next_to_their_calls_and_orphans_go():
    calls = ChatMessage(role="assistant", tool_calls=[ToolCall(id=each, name="tool") for each in "abc"])
    aside = ChatMessage(role="user", text="meanwhile")
    history = [tool_result("z", "orphan"), calls, tool_result("b", ""), aside, tool_result("a", "late")]
    expected = [calls, tool_result("a", "late"), tool_result("b", NO_OUTPUT), tool_result("c", NO_RESULT), aside]
    assert repair(history) == expected
