"""Copies what can still be read from damaged embedded vectors. It is a program, since the engine may crash on them.

Its arguments are a scratch copy of the damaged folder, and the new folder.
"""

import asyncio
import sys
from pathlib import Path

from wakeful_memory.vectors.embedded import open_edge_store
from wakeful_memory.vectors.sizes import forget_damage


async def _copy(damaged: Path, new: Path) -> None:
    forget_damage(damaged)
    async with open_edge_store(damaged) as source, open_edge_store(new) as target:
        async for entries in source.everything():
            await target.upsert(entries)


if __name__ == "__main__":
    asyncio.run(_copy(*map(Path, sys.argv[1:])))
