"""A stdio MCP server of 2024, with no library, and the bad habits that the official SDK would not allow."""

import json
import sys
import threading
from pathlib import Path

DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "required": ["context"]}
TOOLS = [
    {"name": "echo", "inputSchema": DRAFT_7},
    {"name": "odd", "inputSchema": {"type": "object", "properties": {"a": {"$ref": "#/nowhere"}}}},
    {"name": "freeze", "inputSchema": {"type": "object"}},
    {"name": "refuse", "inputSchema": {"type": "object"}},
]
DRAFT_4 = {
    "$schema": "http://json-schema.org/draft-04/schema#",
    "id": "old",
    "properties": {
        "id": {"id": "#id", "type": "number", "minimum": 0, "exclusiveMinimum": True, "required": True},
        "pair": {"type": "array", "items": [{"type": "string"}, {"type": "integer"}], "additionalItems": False},
        "like": {"$ref": "#/properties/pair/items/1", "required": False, "description": None},
    },
}
GOOD = {"draft4": DRAFT_4, "untyped": {}, "absent": None, "php": {"type": ["object", "null"], "properties": []}}
BAD = {
    "list": {"type": "array"},
    "text": "none",
    "required": {"required": "a"},
    "kind": {"properties": {"a": {"type": "str"}}},
    "pattern": {"properties": {"a": {"pattern": "("}}},
    "deep": json.loads('{"not":' * 150 + "{}" + "}" * 150),
}
MIXED = [
    *({"name": f"echo_{name}", "inputSchema": each, "outputSchema": {}} for name, each in (BAD | GOOD).items()),
    {"description": "It has no name."},
]


def answer(method, params):
    if method == "initialize":
        about = {"name": "plain", "version": "1"}
        return {"result": {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": about}}
    if method == "tools/list" and "mixed" in sys.argv:
        return {"result": {"tools": MIXED}}
    if method == "tools/list":
        return {"result": {"tools": TOOLS if "sloppy" in sys.argv else TOOLS[::2], "nextCursor": "again"}}
    if method == "tools/call" and params["name"] == "freeze":
        Path("frozen").touch()
        threading.Event().wait()
    if method == "tools/call" and params["name"].startswith("echo"):
        return {"result": {"content": [], "structuredContent": params["arguments"]}}
    return {"error": {"code": -32601, "message": "not here"}}


if __name__ == "__main__":
    print("A banner, where only JSON belongs", flush=True)
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            reply = {"jsonrpc": "2.0", "id": request["id"], **answer(request["method"], request.get("params"))}
            print(json.dumps(reply), flush=True)
