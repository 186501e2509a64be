"""Who may use the API, and what bad requests are told."""

import json
import re

import httpx2
import pytest

from tests.support.wakeful import TOKEN

WAYS = ["embedded"]
OPEN = {"/healthz", "/api/v1/sign-in"}


def stranger(wakeful, **headers):
    return httpx2.Client(base_url=wakeful.url, headers=headers, trust_env=False)


def routes(wakeful):
    paths = wakeful.api("GET", "openapi.json")["paths"]
    return [(method, path) for path in paths for method in paths[path]]


def test_every_route_but_the_open_ones_wants_the_token(wakeful):
    assert len(routes(wakeful)) > 10
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Cookie": f"wakeful_session={TOKEN}"}):
        with stranger(wakeful, **headers) as client:
            assert {path for method, path in routes(wakeful) if client.request(method, path).status_code != 401} == OPEN


def test_every_route_refuses_a_foreign_origin_even_with_the_token(wakeful):
    for origin in ("http://elsewhere.example", "http://127.0.0.1:1", "null"):
        statuses = {wakeful.http.request(*route, headers={"Origin": origin}).status_code for route in routes(wakeful)}
        assert statuses == {403}


def test_only_the_public_url_admits_another_host(launch):
    wakeful = launch(WAKEFUL_PUBLIC_URL="https://home.example")

    def status(**headers):
        return wakeful.http.get("/v1/models", headers=headers).status_code

    assert status(Host="rebound.example") == 403
    assert status(Host="home.example") == status(Origin="https://home.example") == status(Host="localhost:1") == 200
    assert "Sign in at https://home.example/#code=" in wakeful.log


def test_the_link_signs_in_without_holding_the_token(wakeful):
    code = re.search(r"#code=(\S+)", wakeful.log)[1]
    assert TOKEN not in wakeful.log
    with stranger(wakeful) as client:
        assert client.post("/api/v1/sign-in", json={"token": "9" + code}).status_code == 401
        cookie = client.post("/api/v1/sign-in", json={"token": code}).headers["set-cookie"]
        assert {"HttpOnly", "SameSite=strict"} <= set(cookie.split("; "))
        assert client.get("/api/v1/plugins").status_code == 200
        client.post("/api/v1/sign-out")
        assert client.get("/api/v1/plugins").status_code == 401


def test_static_files_are_revalidated_and_nothing_else_is_kept(wakeful):
    first = wakeful.http.get("/static/main.js")
    again = wakeful.http.get("/static/main.js", headers={"If-None-Match": first.headers["etag"]})
    assert (again.status_code, again.content) == (304, b"")
    assert first.headers["cache-control"] == again.headers["cache-control"] == "no-cache"
    assert wakeful.http.get("/static/main.js", headers={"If-None-Match": '"older"'}).content == first.content
    for path in ("/", "/api/v1/providers", "/api/v1/nowhere", "/v1/models"):
        assert wakeful.http.get(path).headers["cache-control"] == "no-store"


BAD_REQUESTS = {
    "broken JSON": ("messages", b'{"text": ', 400, "not valid JSON: Expecting value at character 9"),
    "no body": ("messages", b"", 400, "The body: Field required"),
    "not an object": ("messages", b"[]", 400, "The body: "),
    "deep JSON": ("messages", b"[" * 200_000, 400, "nested too deeply"),
    "huge number": ("messages", b'{"text": "x", "level": %s}' % (b"9" * 5000), 400, "digits"),
    "not text": ("messages", b'{"text": "\xff\xff"}', 400, "not UTF-8"),
    "half a character": ("messages", rb'{"text": "\ud83d"}', 400, "text: "),
    "wrong type": ("messages", {"text": 5}, 400, "text: Input should be a valid string"),
    "blank": ("messages", {"text": " \n"}, 400, "empty"),
    "misspelt field": ("messages", {"text": "x", "usr": "guest"}, 400, "usr: "),
    "user in the query": ("messages?user=guest", {"text": "x"}, 400, "no query parameter 'user'"),
    "empty user": ("messages", {"text": "x", "user": ""}, 400, "user: "),
    "control character": ("messages", {"text": "x", "id": "a\nb"}, 400, "id: Control characters"),
    "negative level": ("messages", {"text": "x", "level": -1}, 400, "no level -1"),
    "bad wait": ("messages?wait=nan", {"text": "x"}, 400, "wait: "),
    "long text": ("messages", {"text": "é" * (2**19 + 1)}, 413, "1,048,578 bytes, and the limit is 1,048,576"),
    "large body": ("messages", b" " * (2**24 + 1), 413, "16,777,216 bytes"),
    "large sign-in": ("sign-in", {"token": "x" * 5000}, 413, "4,096 bytes"),
    "bad date": ("memory/documents", {"documents": [{"text": "x", "at": "01/02/2026"}]}, 400, "documents.0.at: Give"),
    "many documents": ("memory/documents", {"documents": [{"text": "x"}] * 1001}, 400, "at most 1000"),
    "bad limit": ("memory/search", {"query": "x", "limit": 0}, 400, "limit: "),
    "no route": ("nowhere", {}, 404, "no route /api/v1/nowhere"),
}


@pytest.mark.parametrize(("path", "body", "status", "cause"), BAD_REQUESTS.values(), ids=BAD_REQUESTS)
def test_bad_input_names_its_cause(wakeful, model, path, body, status, cause):
    response = wakeful.http.post(f"/api/v1/{path}", content=body if isinstance(body, bytes) else json.dumps(body))
    assert response.status_code == status
    assert cause in response.json()["error"]["message"]
    assert model.requests == []
    assert "Traceback" not in wakeful.log


def test_a_large_body_of_unknown_length_is_refused_too(wakeful):
    assert wakeful.http.post("/api/v1/messages", content=(b" " * 2**20 for _ in range(20))).status_code == 413


def test_a_delete_does_not_ignore_a_user_in_its_body(wakeful):
    assert "no body" in wakeful.http.request("DELETE", "/api/v1/memory/documents/x", json={"user": "guest"}).text


def test_every_time_is_in_iso_8601(wakeful):
    for shape, schema in wakeful.api("GET", "openapi.json")["components"]["schemas"].items():
        for name, field in schema.get("properties", {}).items():
            assert "date-time" in json.dumps(field) or not re.search("(^|_)at$", name), (shape, name)


def test_an_unknown_message_is_404(wakeful):
    assert "no message with the id 'nope'" in wakeful.http.get("/api/v1/messages/nope").json()["error"]["message"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "gbk"])
def test_a_body_that_is_not_utf_8_is_refused(wakeful, encoding):
    answer = wakeful.http.post("/api/v1/messages", content='{"text": "你好"}'.encode(encoding))
    assert answer.status_code == 400
    assert "is not UTF-8" in answer.json()["error"]["message"]


def test_a_body_from_a_windows_shell_just_works(wakeful):
    body, headers = '{"text": "你好"}\r\n'.encode("utf-8-sig"), {"Content-Type": "application/x-www-form-urlencoded"}
    assert wakeful.http.post("/api/v1/messages?wait=30", content=body, headers=headers).json()["reply"] == "re: 你好"
