"""The soak's lab, and the programs that run in it."""

import asyncio
import json
import os
import signal
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any, Awaitable, TypeVar

HOSTS = 4
PLANES = 4
SPINES = 2
LINKS = ("frames", "udp")
# What a stock kernel's net.core.rmem_max makes of any larger request.
STOCK_BUFFER = 208 << 10
# For anything that has no limit of its own.
TIMEOUT_S = 90
NO_MALLOC_CACHE = "GLIBC_TUNABLES=glibc.malloc.tcache_count=0"  # what it holds would count as heap in use

Result = TypeVar("Result")


class Failure(Exception):
    """The product has broken a promise."""


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise Failure(complaint)


async def within(seconds: float, work: Awaitable[Result], what: str) -> Result:
    try:
        return await asyncio.wait_for(work, seconds)
    except asyncio.TimeoutError:
        raise Failure(f"{what} took more than {seconds:.0f} s") from None


class Process:
    """Signals go by way of a descriptor, so they cannot reach another process that gets the same number."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._handle = os.fdopen(os.pidfd_open(pid), "rb", buffering=0)

    def signal(self, number: int) -> bool:
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._handle.fileno(), number)
            return True
        return False

    def weigh(self) -> dict[str, int]:
        folder = Path(f"/proc/{self.pid}")
        status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
        return {"descriptors": len(os.listdir(folder / "fd")), "threads": int(status["Threads"]),
                "memory_kib": sum(int(status[part].split()[0]) for part in ("RssAnon", "RssShmem", "VmSwap"))}

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(") ")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def descendant(pid: int, generations: int) -> int | None:
    with suppress(OSError, IndexError):
        for _ in range(generations):
            pid = int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])
        return pid
    return None


class Program:
    """One run of `mrc lab exec`. `process` is the program itself, unless it has ended at once."""

    def __init__(self, role: str, command: asyncio.subprocess.Process, process: Process | None) -> None:
        assert command.stdin and command.stdout and command.stderr
        self.role, self.command, self.process = role, command, process
        self.stdin, self.stdout, self.stderr = command.stdin, command.stdout, command.stderr
        self.killed_at: float | None = None

    def kill(self) -> None:
        self.killed_at = time.monotonic()
        if self.process:
            self.process.signal(signal.SIGKILL)

    async def end(self) -> tuple[int, str]:
        errors = await self.stderr.read()
        return await self.command.wait(), errors.decode(errors="replace").strip()

    async def succeed(self) -> None:
        status, errors = await self.end()
        require(status == 0, f"{self.role} ended with status {status}: {errors}")


class Lab:
    def __init__(self, programs: Path, folder: Path) -> None:
        self.programs, self.folder = programs, folder
        self.environment = {"PATH": f"{programs}:/usr/bin:/bin", "MRC_LAB": f"soak-{os.getpid()}",
                            "TMPDIR": str(folder)}
        self.roles: dict[str, Process] = {}  # whoever last had each
        self.counts: Counter[str] = Counter()
        self.slowest_notice_s = 0.0

    async def _spawn(self, *words: str, **streams: Any) -> asyncio.subprocess.Process:
        return await asyncio.create_subprocess_exec(*words, cwd=self.folder, env=self.environment,
                                                    start_new_session=True, **streams)

    async def ask(self, *words: str) -> Any:
        command = await self._spawn("mrc", "lab", *words, "--json", stdin=DEVNULL, stdout=PIPE, stderr=PIPE)
        output, errors = await within(TIMEOUT_S, command.communicate(), f"mrc lab {words[0]}")
        require(command.returncode == 0, f"mrc lab {' '.join(words)}: {errors.decode()}")
        return json.loads(output)

    async def up(self, seed: int, link_rate: str, lifetime_s: float) -> None:
        """The lab ends by itself after `lifetime_s`, with all that runs in it, even if the soak is killed."""
        (self.folder / "lab.toml").write_text(
            f"seed = {seed}\n[fabric]\nnics = {HOSTS}\nplanes = {PLANES}\nnics_per_leaf = 2\n"
            f"uplinks = {SPINES}\nlink_rate = '{link_rate}'\n")
        self._keeper = await self._spawn("timeout", f"{lifetime_s:.0f}", "mrc", "lab", "up", "lab.toml",
                                         "--foreground", stdin=DEVNULL, stdout=DEVNULL)
        while self._keeper.returncode is None:
            with suppress(Failure):
                self.roles["lab"] = Process((await self.ask("status"))["pid"])
                return
            await asyncio.sleep(0.1)
        raise Failure("the lab did not come up")

    async def down(self) -> None:
        for process in self.roles.values():
            process.signal(signal.SIGCONT)
        with suppress(ProcessLookupError):
            self._keeper.terminate()
        await self._keeper.wait()

    async def start(self, role: str, link: str, host: int, *words: str) -> Program:
        """Each program leads a session, so that stopping it touches nobody's job control."""
        planes = ",".join(f"p{plane}" for plane in range(PLANES)) if link == "udp" else ""
        command = await self._spawn("mrc", "lab", "exec", f"nic{host}", "--", "env", f"MRC_PLANES={planes}",
                                    NO_MALLOC_CACHE, "setsid", *words, stdin=PIPE, stdout=PIPE, stderr=PIPE)
        while command.returncode is None:
            with suppress(ProcessLookupError):
                if (pid := descendant(command.pid, 2)) and os.getsid(pid) == pid:
                    self.roles[role] = Process(pid)
                    return Program(role, command, self.roles[role])
            await asyncio.sleep(0.02)
        return Program(role, command, None)
