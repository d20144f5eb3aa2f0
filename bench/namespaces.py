"""Network namespaces that need no root, reach no real network and vanish with this process."""

from __future__ import annotations

import os
import shutil
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Mapping, Sequence, TypeVar

# Debian keeps tc, nft and sysctl off an ordinary user's path.
SEARCH_PATH = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin"])

Process = subprocess.Popen[bytes]
Stream = int | IO[bytes] | None
OwnerT = TypeVar("OwnerT", bound="Owner")


class Unavailable(Exception):
    """This machine lacks something. The message says what."""


class Failure(Exception):
    """A program ran and did not do its job."""


def require(program: str, package: str) -> None:
    if shutil.which(program, path=SEARCH_PATH) is None:
        raise Unavailable(f"{program} is missing: install the package {package}")


def stop(process: Process) -> None:
    with suppress(BrokenPipeError), process:
        process.terminate()


class Owner:
    """Releases what it has put on `_resources` at the end of a `with` block."""

    def __init__(self) -> None:
        self._resources = ExitStack()

    def __enter__(self: OwnerT) -> OwnerT:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()


class Namespace(Owner):
    """A network namespace with loopback up. Closing it ends the programs started in it.

    It has no name: a process that waits on a pipe from us holds it, so even a crash leaves nothing.
    """

    _enter: list[str]

    def __init__(self, beside: Namespace | None = None) -> None:
        """Links can only join namespaces of one owner: those made `beside` each other."""
        super().__init__()
        require("nsenter", "util-linux")
        require("ip", "iproute2")
        create = [*beside._enter, "unshare", "--net"] if beside else ["unshare", "--net", "--map-root-user"]
        holder = subprocess.Popen([*create, "sh", "-c", "echo ready; read -r _"], stdin=subprocess.PIPE,
                                  stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert holder.stdout
        answer = holder.stdout.readline().decode().strip()
        if answer != "ready":
            stop(holder)
            raise Unavailable(f"network namespaces are not available: {answer}")
        self._resources.callback(stop, holder)
        self.pid = holder.pid
        self._enter = ["nsenter", f"--target={self.pid}", "--user", "--net", "--preserve-credentials"]
        self.run("ip", "link", "set", "lo", "up")

    def start(self, command: Sequence[str], *, limit_s: float, env: Mapping[str, str] | None = None,
              stdin: Stream = subprocess.DEVNULL, stdout: Stream = subprocess.PIPE,
              stderr: Stream = subprocess.PIPE) -> Process:
        """Starts a program that is ended after `limit_s` at the latest."""
        process = subprocess.Popen(["timeout", "--kill-after=5", str(limit_s), *self._enter, *command],
                                   env={**os.environ, "PATH": SEARCH_PATH, **(env or {})},
                                   stdin=stdin, stdout=stdout, stderr=stderr)
        self._resources.callback(stop, process)
        return process

    def run(self, *command: str, text: str = "", limit_s: float = 30,
            env: Mapping[str, str] | None = None) -> str:
        """Runs a program with `text` as its input and returns its output."""
        process = self.start(command, limit_s=limit_s, env=env, stdin=subprocess.PIPE)
        output, errors = process.communicate(text.encode())
        if process.returncode != 0:
            said = (errors or output).decode(errors="replace").strip()
            raise Failure(f"{Path(command[0]).name} ended with status {process.returncode}: {said}")
        return output.decode()

    def batch(self, program: str, lines: Sequence[str]) -> None:
        """Gives many commands to one run of ip or tc."""
        self.run(program, "-batch", "-", text="\n".join(lines) + "\n")

    def network_file(self, name: str) -> str:
        path = Path(f"/proc/{self.pid}/net/{name}")
        return path.read_text() if path.exists() else ""

    def await_listener(self, server: Process, port: int) -> None:
        listening = "0A"
        while server.poll() is None:
            sockets = map(str.split, (self.network_file("tcp") + self.network_file("tcp6")).splitlines())
            if any(row[1].endswith(f":{port:04X}") and row[3] == listening for row in sockets):
                return
            time.sleep(0.01)
        raise Failure(f"the server ended before it listened: {server.communicate()[1].decode().strip()}")
