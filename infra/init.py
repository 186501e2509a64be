"""Compose's first step: gives each container its passwords, in a volume that no other service mounts.

Passwords are made once and kept with their server. Everything else is written afresh from them at each start.
"""

import os
import secrets
import sys
from pathlib import Path
from string import Template

_TEMPLATES = Path(__file__).parent


def write_configuration(volumes: Path) -> None:
    on_nats = {name: _password(volumes / "nats" / name) for name in ("kernel", "memory", "provider-gw", "webui")}
    redis, qdrant, neo4j = (_password(volumes / server / "password") for server in ("redis", "qdrant", "neo4j"))
    gateways_redis, memorys_redis = (_password(volumes / "redis" / user) for user in ("gateway", "memory"))
    _password(volumes / "provider-gw" / "encryption_key")

    _render(volumes / "nats" / "nats.conf", **on_nats, gateway=on_nats["provider-gw"])
    _render(
        volumes / "redis" / "redis.conf", password=redis, gateway_password=gateways_redis, memory_password=memorys_redis
    )
    _render(volumes / "qdrant" / "qdrant.yaml", password=qdrant)
    _write(volumes / "neo4j" / "auth", f"neo4j/{neo4j}")

    for name, password in on_nats.items():
        _write(volumes / name / "nats_url", f"nats://{name}:{password}@nats:4222")
    _write(volumes / "kernel" / "redis_url", f"redis://:{redis}@redis:6379")
    _write(volumes / "provider-gw" / "redis_url", f"redis://gateway:{gateways_redis}@redis:6379")
    _write(volumes / "memory" / "redis_url", f"redis://memory:{memorys_redis}@redis:6379")
    _write(volumes / "memory" / "qdrant_url", f"http://:{qdrant}@qdrant:6333")
    _write(volumes / "memory" / "neo4j_url", f"bolt://neo4j:{neo4j}@neo4j:7687")


def _password(path: Path) -> str:
    if not path.exists():
        _write(path, secrets.token_hex(24))
    return path.read_text()


def _render(path: Path, **values: str) -> None:
    _write(path, Template((_TEMPLATES / path.name).read_text()).substitute(values))


def _write(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}")
    draft.write_text(text)
    _sync(draft)
    draft.chmod(0o644)  # each server runs as a user of its own
    draft.replace(path)
    _sync(path.parent)


def _sync(path: Path) -> None:
    """A password or key that a power cut takes would lock away what was stored under it."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


if __name__ == "__main__":
    write_configuration(Path(sys.argv[1]))
