"""Properties of the frame parser, the arena and the ring, on real shared memory that is kept small so that it fills."""

import json
import mmap
import os
from collections import deque
from contextlib import closing, contextmanager, nullcontext, suppress
from itertools import pairwise

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wakeful_protocol.framing import (
    DEPTH_LIMIT,
    SHARED_FROM_BYTES,
    Body,
    LineSplitter,
    Loose,
    Message,
    check_depth,
    frame,
    parse,
)
from wakeful_protocol.region import ProtocolError, Region, plan
from wakeful_sdk import Media

LAYOUT = plan(stage=4096, arena_half=5 * SHARED_FROM_BYTES, ring_slots=8, slot_size=64)

sizes = st.sampled_from([0, 1, SHARED_FROM_BYTES - 1]) | st.integers(SHARED_FROM_BYTES, 6 * SHARED_FROM_BYTES)
blobs = st.builds(lambda seed, size: (seed * size)[:size], st.binary(min_size=1, max_size=5), sizes)
plain = st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.text(max_size=20)


def nested(leaves, keys):
    return st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=6)


values = nested(plain | st.builds(Media, blobs) | sizes.map("é".__mul__), st.sampled_from("abc"))


@contextmanager
def both_ends():
    kernel, descriptor = Region.create(LAYOUT)
    with closing(kernel), closing(Region.attach(descriptor)) as plugin, mmap.mmap(descriptor, 0) as raw:
        os.close(descriptor)
        yield kernel, plugin, raw


@given(st.lists(st.tuples(values, st.booleans()), max_size=8), st.lists(st.integers(1, 100_000), min_size=1))
def test_messages_arrive_whole_however_the_pipe_cuts_them_and_however_late_they_are_read(script, cuts):
    with both_ends() as (kernel, plugin, _):
        pipe, splitter, received = b"", LineSplitter(), []
        for number, (value, is_read) in enumerate([*script, (None, True)]):
            pipe += frame(Message(number, "m", Body.of(Loose(value))), plugin.up)
            if is_read:
                for start, end in pairwise([0, *sorted(cuts), None]):
                    received += [parse(line, [kernel.up]) for line in splitter.feed(pipe[start:end])]
                pipe = b""
        assert [message.body.read(Loose).value for message in received] == [*(value for value, _ in script), None]


keys = st.sampled_from(["id", "method", "params", "result", "error", "parts", "body", "offset", "length", "$part"])
numbers = st.integers(-2, 2) | st.integers(LAYOUT.up_offset - 2, LAYOUT.size + 2) | st.just(2**70)
almost = st.dictionaries(keys, nested(plain | numbers, keys)).map(lambda d: json.dumps(d | {"jsonrpc": "2.0"}).encode())


@given(st.binary() | almost | st.just(b'{"jsonrpc":"2.0","params":' + b"[" * 100_000))
def test_any_line_is_a_message_or_a_protocol_error(line):
    with both_ends() as (kernel, _, _), suppress(ProtocolError):
        message = parse(line, [kernel.up])
        assert isinstance(message, Message)
        with suppress(ValueError):
            message.body.read(Loose)


@given(numbers, numbers | st.integers(0, LAYOUT.up_size + 2))
def test_a_part_is_read_only_if_it_lies_in_the_senders_half(offset, length):
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "parts": [{"offset": offset, "length": length}]}).encode()
    with both_ends() as (kernel, _, _):
        if LAYOUT.up_offset <= offset < offset + length <= LAYOUT.ring_offset:
            assert list(map(len, parse(line, [kernel.up]).body.blobs)) == [length]
        else:
            with pytest.raises(ProtocolError):
                parse(line, [kernel.up])


@given(st.lists(st.binary(max_size=12).map(lambda data: data.replace(b"\0", b"\n"))))
def test_the_splitter_gives_the_same_lines_as_a_split_or_refuses_a_long_one(chunks):
    splitter, (*whole, rest) = LineSplitter(limit_bytes=10), b"".join(chunks).split(b"\n")
    if max(map(len, [*whole, rest])) > 10:
        with pytest.raises(ProtocolError, match="over 10 bytes"):
            list(map(splitter.feed, chunks))
    else:
        assert [line for chunk in chunks for line in splitter.feed(chunk)] == [line for line in whole if line.strip()]


@given(st.lists(st.none() | blobs.filter(len), max_size=30))
def test_the_arena_never_overwrites_what_is_not_taken_and_is_whole_again_once_all_is(steps):
    with both_ends() as (kernel, plugin, _):
        placed = deque()
        for blob in [*steps, *[None] * len(steps)]:
            if blob is None and placed:
                offset, expected = placed.popleft()
                assert plugin.down.take(offset, len(expected)) == expected
            elif blob and (offset := kernel.down.place(blob)) is not None:
                assert plugin.down.holds(offset, len(blob))
                placed.append((offset, blob))
        assert kernel.down.place(bytes(LAYOUT.down_size)) == LAYOUT.down_offset


@given(st.lists(st.tuples(st.binary(min_size=120, max_size=120), blobs.filter(len)), max_size=8))
def test_whatever_is_written_over_the_superblock_the_kernel_stays_in_its_own_areas(steps):
    with both_ends() as (kernel, _, raw):
        for scribble, blob in steps:
            raw[:120] = scribble
            offset = kernel.down.place(blob)
            kernel.ring.write(blob[:48])
            assert offset is None or LAYOUT.down_offset <= offset <= LAYOUT.up_offset - len(blob)
            assert raw[:120] == scribble
        assert raw[LAYOUT.up_offset : LAYOUT.ring_offset] == bytes(LAYOUT.up_size)


@given(st.lists(st.binary(max_size=48), max_size=40))
def test_the_ring_gives_the_newest_records_and_owns_up_to_the_rest(records):
    with both_ends() as (kernel, plugin, _):
        for record in records:
            kernel.ring.write(record)
        lost = max(0, len(records) - LAYOUT.ring_slots)
        read = [plugin.ring.read(number) for number in range(1, len(records) + 2)]
        assert read == [*[None] * lost, *records[lost:], None]


@given(st.binary(max_size=48), st.binary(max_size=48), st.integers(0, 64), st.integers(0, 64))
def test_a_slot_that_is_half_overwritten_is_never_taken_for_a_record(old, new, start, end):
    slot = slice(LAYOUT.ring_offset + 64, LAYOUT.ring_offset + 128)
    with both_ends() as (kernel, plugin, raw):
        kernel.ring.write(old)
        before = raw[slot]
        for _ in range(LAYOUT.ring_slots):
            kernel.ring.write(new)
        raw[slot] = before[:start] + raw[slot][start:end] + before[max(start, end) :]
        assert plugin.ring.read(1) in (old, None)
        assert plugin.ring.read(1 + LAYOUT.ring_slots) in (new, None)


def test_one_part_cannot_stand_for_many_media():
    with pytest.raises(ValueError, match="uses it twice"):
        Body(msgspec.json.encode([{"$part": 0}] * 2), [b"big"]).read(list[Media])


def depth_of(value):
    is_nested = isinstance(value, dict | list)
    return is_nested and 1 + max(map(depth_of, value.values() if isinstance(value, dict) else value), default=0)


@given(nested(st.text('[]{}"\\a'), st.text('[]{}"\\a')), st.integers(DEPTH_LIMIT - 4, DEPTH_LIMIT))
def test_depth_is_measured_whatever_the_strings_hold(value, wrappers):
    text = b"[" * wrappers + msgspec.json.encode(value) + b"]" * wrappers
    with pytest.raises(ValueError, match="nested") if wrappers + depth_of(value) > DEPTH_LIMIT else nullcontext():
        check_depth(text)
