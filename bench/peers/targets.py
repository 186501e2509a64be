"""Wakeful beside its peers, as a table and a chart: `ENVIRONMENTS CHART`. It needs root."""

import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path

from bench.peers import turns, whole
from bench.peers.agents import AGENTS
from bench.peers.libraries import LIBRARIES
from bench.rig import Row, print_rows
from tests.support.engine import private_network

_YARDSTICKS = ("openai-agents", "nanobot")  # the targets are set against these
_LABEL_PX, _PEER_PX, _ROW_PX = 360, 240, 30


def _chart(rows: list[Row]) -> str:
    """Each bar is Wakeful's share of its peer's figure."""
    height, peer_x = _ROW_PX * (len(rows) + 1), _LABEL_PX + _PEER_PX
    width = _LABEL_PX + round(_PEER_PX * max(1.3, *(row.ratio for row in rows))) + 50
    shapes = [f'<rect width="{width}" height="{height}" fill="white"/>']
    for number, row in enumerate(rows, 1):
        y, length = number * _ROW_PX, round(_PEER_PX * row.ratio)
        label = escape(f"{row.name.partition(', of')[0]} ({row.peer})")
        colour = "#2a7f62" if row.ratio <= (row.target or 1) else "#c8702a"
        shapes += [
            f'<text x="{_LABEL_PX - 8}" y="{y + 14}" text-anchor="end">{label}</text>',
            f'<rect x="{_LABEL_PX}" y="{y}" width="{length}" height="20" fill="{colour}"/>',
            f'<text x="{_LABEL_PX + length + 3}" y="{y + 14}">{row.ratio:.2f}</text>',
        ]
        if row.target:
            shapes.append(f'<path d="M{_LABEL_PX + _PEER_PX * row.target:.0f} {y - 3}v26" stroke="black"/>')
    shapes += [
        f'<path d="M{peer_x} 22V{height}" stroke="gray" stroke-dasharray="4"/>',
        f'<text x="{peer_x}" y="16" text-anchor="end">Ticks are targets, and the dashes are the peer</text>',
    ]
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif">'
    return "\n".join([opening, *shapes, "</svg>\n"])


def _measure(environments: Path) -> Iterator[Row]:
    with private_network():  # some peers call their makers
        for library in LIBRARIES:
            yield from turns.measure(str(environments / "peer/bin/python"), library)
        for agent in AGENTS:
            yield from whole.measure(agent, environments)


if __name__ == "__main__":
    _rows = [row if row.peer in _YARDSTICKS else row._replace(target=None) for row in _measure(Path(sys.argv[1]))]
    print_rows(_rows)
    Path(sys.argv[2]).write_text(_chart(_rows))
