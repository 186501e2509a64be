"""Proves that an archive restores, in a process of its own, which gives its memory back and holds up no turn."""

import asyncio
import os
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE
from typing import IO

from wakeful_backup.checking import prove
from wakeful_backup.scratch import clear_scratch
from wakeful_common.errors import WakefulError


async def require_restorable(file: IO[bytes], passphrase: str | None, home: Path) -> None:
    file.flush()
    command = [sys.executable, "-P", "-m", __name__, str(file.fileno()), str(home)]
    child = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stderr=PIPE, pass_fds=[file.fileno()])
    try:
        _, said = await child.communicate(os.fsencode(passphrase or ""))
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
        await asyncio.to_thread(clear_scratch, home)
    if child.returncode:
        cause = said.decode(errors="replace").strip().rpartition("\n")[2] or f"It ended with code {child.returncode}."
        raise WakefulError(f"The trial restore failed. {cause}")


if __name__ == "__main__":
    os.nice(10)
    try:
        with os.fdopen(int(sys.argv[1]), "rb") as archive:
            asyncio.run(prove(archive, lambda: os.fsdecode(sys.stdin.buffer.read()), Path(sys.argv[2])))
    except (WakefulError, OSError) as error:
        sys.exit(str(error))
