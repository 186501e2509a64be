"""The detector, and the kernel's placeholders, on seeded input."""

import asyncio
import base64
import itertools
import json
import logging
import random
import sys
import time
import uuid
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.credentials import HEX, github_token, noise, password, private_key, self_evident
from wakeful_common.errors import NotFoundError
from wakeful_common.limits import MIB
from wakeful_common.masking import MASK, KeyLines, KnownSecrets, Secret, find, mask
from wakeful_common.messages import SIGN_IN_PREFIX
from wakeful_common.secret_shapes import SHAPES, SLICE_CHARS, shapes_in
from wakeful_common.telemetry.logs import _LogSecrets, _RedactingFormatter
from wakeful_common.vault import Vault
from wakeful_kernel.household.keyring import CONVERSATION_LIMIT, LIFETIME_S, PLACEHOLDER, Keyring
from wakeful_kernel.household.secret_filter import PASS_LIMIT, SecretFilter
from wakeful_kernel.state.records import Records
from wakeful_sdk import Sender

SEEDS = range(20)
OWNER, KID = Sender(), Sender("kid")
SURROUNDINGS = ["@", "use @.", "(@), then", '{"a": "x\\n@"}', "`@`", "我的密钥是@请保存", "KEY=@\nB=1", "?q=a%20@&b=1"]
LABELLED = [
    "api_key=@",
    "OPENWEATHER_API_KEY = '@'",
    '{"accessToken": "@", "n": 1}',
    '{\\"client_secret\\": \\"@\\"}',
    "aws_secret_access_key = @\nregion = eu-west-1",
    "curl -H 'Authorization: Bearer @' localhost",
    "X-Api-Key: @.",
    "http://localhost/a?token=@&b=2",
    "http://localhost/a?b=2&key=@",
    "密钥\uff1a@。谢谢",
]
PASSWORDS = [
    "password: @",
    "**Password:** @",
    'DB_PASSWORD="@"',
    "Server=db;Pwd=@;Port=1",
    "login?password=@&user=ann",
    "redis://:@\0localhost:6379/0",
    "postgres://ann:@\0localhost/db",
    "我的密码\uff1a@请记住",
]
ORDINARY = [
    "private_key: ed25519.Ed25519PrivateKey = x; private_key = ed25519.Ed25519PrivateKey.from_private_bytes(raw)",
    "The boiler code is maple-heron",
    "I forgot my password: can you help? The secret: patience.",
    "Password: required, 8 characters. Token: a unit of text. Authorization: approved by Ann",
    "The bearer responsibilities-and-duties are in sk-learn-compatible-estimators-guide",
    "task-0123456789abcdef0123456789abcdef and risk-assessment-2026-q1-final-v2",
    "password = getpass.getpass()\ntoken = self._make_token_for_user\napi_key = os.environ['OPENAI_API_KEY']",
    "password = form.password1\npassword=password2\npassword: Optional[str] = None\npassword = hash_v2(raw)",
    "const accessToken = getAccessTokenFromTheSecureStore(); secret = base64.b64decode(raw)",
    "password: ${DB_PASSWORD}\npassword: $DB_PASSWORD\npassword: <your-password-1>\npassword: '{{ vault_pw1 }}'",
    "api_key=YOUR_API_KEY_GOES_HERE, ghp_" + "x" * 36 + ", password: ********",
    "postgres://postgres:postgres@localhost, redis://user:password@localhost, amqp://u:${PW}@localhost",
    "http://localhost:8080/a@b and http://localhost:8080,ann@localhost and git@localhost:a/b.git",
    "hf_hub_download_with_a_rather_long_function_name guest_room_temperature_sensor_reading_from_today_x",
    "PWD=/home/ann/project2 max_tokens: 4096 passwd: /etc/passwd1 ASIAN MARKETS 12:30",
    "A key opens with -----BEGIN " + "PRIVATE KEY----- and ends with -----END " + "PRIVATE KEY-----.",
    "密码\uff1a请不要告诉任何人这个密码是什么",
    "first_pass=2026-01-15 boarding_pass: LH1234-22A tests_pass: 120/1200",
    "Reset your password: https://localhost/r/a1B2c3D4e5 or password='http://localhost:8080/reset'",
    '{"password": "Must be at least 8 characters"}; input("Password: ") or fail(1, "none")',
    "[secret] password: [secret] token=[secret.github-token.0a1b2c3d4e5f] a://b:[secret.password.0a1b2c3d4e5f]@c",
]


def fill(template, value):
    return template.replace("@", value).replace("\0", "@")


@pytest.mark.parametrize("seed", SEEDS)
def test_a_credential_is_found_whole_and_its_neighbours_are_left(seed):
    for kind, value in self_evident(random.Random(seed)):
        for template in SURROUNDINGS[: -1 if kind == "telegram-token" else None]:
            text = fill(template, value)
            assert [each.secret for each in find(text)] == [Secret(kind, value)], text
            assert mask(text) == fill(template, MASK)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_labelled_value_is_masked_and_its_label_stays(seed):
    chance = random.Random(seed)
    cases = [(each, noise(chance, 40, alphabet)) for each in LABELLED for alphabet in (HEX, HEX + "GHIJKLM+/")]
    cases += [(each, password(chance) + tail) for each in PASSWORDS for tail in ("", "!", "&3", "@x9")]
    cases += [("Authorization: Basic @", base64.b64encode(f"ann:{password(chance)}".encode()).decode())]
    for template, value in cases:
        assert mask(fill(template, value)) == fill(template, MASK)


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ('password = "@" # mine', "blue horse 42"),
        ('{"password": "@", "n": "1"}', "maple123\\\"it's;a=b"),
        ('{\\"password\\": \\"@\\"}', "blue horse 42"),
        ("smtp_pass='@'", 'maple123 "heron"'),
        ("password: @ and so on", "maple123'heron"),
        ("password: @\nuser: ann", "maple123;he=ron&a=b"),
    ],
)
def test_a_password_with_spaces_quotes_or_separators_is_masked_whole(template, value):
    assert mask(fill(template, value)) == fill(template, MASK)


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_passes(text):
    assert mask(text) == text


@pytest.mark.parametrize("seed", SEEDS)
def test_hashes_ids_and_references_pass(seed):
    chance = random.Random(seed)
    texts = [
        f"commit {noise(chance, 40, HEX)} sha256:{noise(chance, 64, HEX)} key: {noise(chance, 32, HEX)}",
        f"id={uuid.UUID(int=chance.getrandbits(128))} chat:{noise(chance, 32, HEX)} call_{noise(chance, 24)}",
        f"[image/png {noise(chance, 16, HEX)}] token: 0x{noise(chance, 40, HEX)}",
        f'{{"nextPageToken": "{noise(chance, 40)}", "next_token": "{noise(chance, 40)}"}}',
        private_key(chance, "PUBLIC KEY"),
        base64.b64encode(chance.randbytes(20_000)).decode(),
    ]
    assert [mask(text) for text in texts] == texts


PIECES = [shape.cue for shape in SHAPES] + ["password", "-----BEGIN " + "PRIVATE KEY-----", "eyJ", "AKIA", "AIza"]


@pytest.mark.parametrize("joint", ["", "-", "=", ':"', "a1B2c3D4e5F6 "])
@pytest.mark.slow
def test_a_mebibyte_of_near_misses_hides_nothing(joint):
    """Quadratic time would not end."""
    token = github_token(random.Random(0))
    for piece in ("eyJ", "sk-", "://", "password", "token", "1:AA", "authorization", PIECES[-4]):
        assert mask(f"{(piece + joint) * (MIB // len(piece + joint))}\n. {token}").endswith(f"\n. {MASK}")


@given(st.lists(st.sampled_from([*PIECES, ":", "=", '"', "@", " ", "a1B2c3D4e5F6g7H8"]) | st.text(max_size=3)))
def test_findings_are_in_order_and_are_what_the_text_holds(pieces):
    text, position = " ".join(["".join(pieces), github_token(random.Random(0))]), 0
    for start, end, secret in find(text):
        assert position <= start < end
        assert secret.value == text[start:end]
        position = end
    assert position == len(text)


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=8))
def test_a_known_secret_is_masked_in_each_spelling(value):
    spellings = (value, json.dumps(value)[1:-1], quote(value, safe=""))
    assert {mask(each, KnownSecrets([value], is_for_logs=True)) for each in spellings} == {MASK}


def test_a_dummy_key_is_masked_only_in_logs():
    values = ["anything", "not-needed", "qwhzkvbnmtrplxsd"]
    assert Kernel(values).paste(text := " ".join(values)) == f"anything not-needed {MASK}"
    logs = _LogSecrets()
    logs.configured.add_own(values)
    assert logs.mask(text) == f"{MASK} {MASK} {MASK}"


def test_a_credential_is_found_once_wherever_a_slice_ends():
    chance = random.Random(10)
    for template, value in [("@", github_token(chance)), ("@", private_key(chance)), ("token: @", noise(chance, 40))]:
        for offset in range(-60, 3):
            text = " " * (SLICE_CHARS + offset) + fill(template, value)
            assert [text[start:end] for start, end, _ in shapes_in(text)] == [value]
    assert mask("sk-" + noise(chance, 3 * SLICE_CHARS)) == MASK


def test_a_large_result_leaves_the_event_loop_free():
    async def longest_share():
        reading = asyncio.create_task(Kernel().filter.filtered(OWNER, text))
        ticks = [time.process_time()]  # not the wall's time, which a busy machine stretches
        while not reading.done():
            await asyncio.sleep(0.001)
            ticks.append(time.process_time())
        return max(after - before for before, after in itertools.pairwise(ticks)) / (ticks[-1] - ticks[0])

    text = "some everyday sentences " * (MIB // 3)
    assert asyncio.run(longest_share()) < 0.5


def test_a_guests_sign_in_has_a_shape():
    assert SIGN_IN_PREFIX in [shape.cue for shape in SHAPES]


def test_a_private_key_is_masked_when_cut_short_escaped_or_printed_line_by_line():
    key, lines = private_key(random.Random(1)), KeyLines()
    assert mask(f"{key[:200]} and so on") == f"{MASK} and so on"
    assert mask(json.dumps({"private_key": key})) == json.dumps({"private_key": MASK})
    assert [lines.mask(line) for line in f"{key}\ndone".split("\n")][1:] == [*[MASK] * 6, key.split("\n")[-1], "done"]


def test_a_long_name_with_many_parts_is_judged_without_backtracking():
    assert mask("password=a" + "_a" * 500 + "!") == f"password={MASK}"


def test_terminal_colours_hide_nothing_and_stay_where_there_is_no_secret():
    token = github_token(random.Random(9))
    assert mask(f"a \x1b[01;31m\x1b[K{token[:4]}\x1b[m\x1b[K{token[4:]} b") == f"a {MASK} b"
    assert mask("\x1b[32mok\x1b[0m") == "\x1b[32mok\x1b[0m"


def test_a_traceback_is_masked():
    token = noise(random.Random(2), 32)
    try:
        raise OSError(f"cannot reach http://localhost/?access_token={token}")
    except OSError:
        record = logging.LogRecord("wakeful", logging.ERROR, "", 0, "failed", None, sys.exc_info())
    assert _RedactingFormatter().format(record).endswith(f"?access_token={MASK}")


class Kernel:
    """A filter on a table that a test can read, and start again from."""

    def __init__(self, configured=()):
        self.now, self.rows, self.written = 0, {}, b""
        self.start(configured)

    def start(self, configured=(), key="key"):
        vault = Vault(lambda: key)
        keyring = Keyring(Records("secrets", self.rows, self), vault, lambda: self.now)
        self.filter = SecretFilter(keyring, vault, configured)

    def write(self, changes):
        self.written += b"".join(change.key.encode() + (change.value or b"") for change in changes)

    def paste(self, text, sender=OWNER):
        self.now += 1
        scan = self.filter.scan(sender)
        text = scan.text(text)
        scan.keep()
        return text

    def read(self, text):
        return asyncio.run(self.filter.filtered(OWNER, text))

    def restore(self, text, sender=OWNER):
        return self.filter.restored(sender, {"a": [{"b": text}]})["a"][0]["b"]


@pytest.mark.parametrize("seed", SEEDS[:5])
def test_a_placeholder_is_stable_sealed_and_restored_only_in_its_conversation(seed):
    kernel = Kernel()
    for _, value in self_evident(random.Random(seed))[:-1]:
        shown = kernel.paste(text := f'use "{value}" now')
        assert PLACEHOLDER.sub("@", shown) == 'use "@" now'
        kernel.start()
        assert kernel.paste(text) == kernel.paste(shown) == shown != kernel.paste(text, KID)
        assert kernel.restore(shown) == text
        assert value.encode() not in kernel.written
        with pytest.raises(NotFoundError):
            kernel.restore(shown, KID)


def test_a_password_is_known_without_its_label_from_then_on():
    kernel, value = Kernel(), password(random.Random(3)) + "&1"
    _, placeholder, again = kernel.paste(f"password: {value} {value}").split()
    assert again == placeholder == kernel.read(quote(value))
    assert (kernel.filter.masked(OWNER, value), kernel.paste(value, KID)) == (MASK, value)
    other = password(random.Random(4))
    bare, labelled = asyncio.run(kernel.filter.scan(OWNER).texts([other, f"password: {other}"]))
    assert labelled == f"password: {bare}"
    assert PLACEHOLDER.fullmatch(bare)


@pytest.mark.parametrize("value", ["changeme", "Required!", "20260115", "2026-01-15", "15/01/2026"])
def test_a_plain_word_number_or_date_is_a_secret_only_beside_its_label(value):
    kernel = Kernel()
    assert PLACEHOLDER.sub("@", kernel.paste(f"db://ann:{value}@db password: {value} and {value}")).endswith(value)
    assert kernel.rows
    assert kernel.read(f"it is {value}") == f"it is {value}"


def test_a_learned_password_is_not_found_inside_a_word():
    kernel = Kernel()
    placeholder = kernel.paste("password: release1").split()[1]
    text = "prerelease1 release12 (@) a\\n@ a%20@ 是@"
    assert kernel.read(fill(text, "release1")) == fill(text, placeholder)


def test_configured_secrets_are_never_restorable():
    own, later = github_token(random.Random(5)), github_token(random.Random(6))
    kernel = Kernel([own])
    assert kernel.paste(f"{own} token=a1b2c3d4{own}") == f"{MASK} token={MASK}"
    assert not kernel.rows
    placeholder = kernel.paste(later)
    kernel.filter.add_configured([later])
    with pytest.raises(NotFoundError):
        kernel.restore(placeholder)


def test_values_are_bounded_in_count_and_age_and_what_tools_read_pushes_out_nothing_pasted():
    kernel, chance = Kernel(), random.Random(7)
    assert kernel.paste(" ".join(github_token(chance) for _ in range(PASS_LIMIT + 3))).count(MASK) == 3
    values = [github_token(chance) for _ in range(CONVERSATION_LIMIT + 1)]
    oldest, second, *_, newest = map(kernel.paste, values)
    for _ in range(2 * CONVERSATION_LIMIT):
        kernel.read(github_token(chance))
    assert (len(kernel.rows), kernel.restore(second)) == (2 * CONVERSATION_LIMIT, values[1])
    with pytest.raises(NotFoundError):
        kernel.restore(oldest)
    kernel.now += LIFETIME_S
    with pytest.raises(NotFoundError):
        kernel.restore(newest)
    kernel.filter.sweep()
    assert not kernel.rows


def test_a_new_encryption_key_ends_the_old_placeholders():
    kernel, value = Kernel(), github_token(random.Random(8))
    old = kernel.paste(value)
    kernel.start(key="another")
    with pytest.raises(NotFoundError):
        kernel.restore(old)
    assert kernel.restore(kernel.paste(value)) == value
