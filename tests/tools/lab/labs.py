"""Starts labs for the tests, as this user or, with LAB_USER set under root, as that one."""

import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable, Mapping

LIMIT_S = 60
SKIPPED = 77
USER = int(os.environ["LAB_USER"]) if "LAB_USER" in os.environ else None
FABRIC = "[fabric]\nnics = 4\nplanes = 2\nnics_per_leaf = 2\nlink_rate = '250Mb/s'\n"

Process = subprocess.Popen[str]
_numbers = itertools.count()


def identity(user: int | None) -> dict[str, Any]:
    return {} if user is None else {"user": user, "group": user, "extra_groups": []}


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + LIMIT_S
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def is_alive(pid: int) -> bool:
    """Any thread counts: the first may be a zombie while the last still closes the descriptors."""
    with suppress(OSError):
        threads = os.listdir(f"/proc/{pid}/task")
        state = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
        return len(threads) > 1 or state not in "ZX"
    return False


class Lab:
    """One name for a lab, and a folder with a copy of mrc that any user can reach."""

    def __init__(self, test: unittest.TestCase, user: int | None = USER) -> None:
        self.test, self.user = test, user
        self.name = f"test-{os.getpid()}-{next(_numbers)}"
        self.folder = Path(tempfile.mkdtemp(prefix="mrc-lab-"))
        test.addCleanup(shutil.rmtree, self.folder)
        self.folder.chmod(0o777)
        self.mrc = os.environ["MRC"] if user is None else shutil.copy(os.environ["MRC"], self.folder)
        self.env = {"PATH": "/usr/bin:/bin:/usr/sbin:/sbin", "MRC_LAB": self.name}
        self.pid = 0

    def start(self, *words: str, env: Mapping[str, str] = {}) -> Process:
        process = subprocess.Popen([self.mrc, "lab", *words], cwd=self.folder, env={**self.env, **env},
                                   stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                                   text=True, **identity(self.user))
        self.test.addCleanup(process.__exit__, None, None, None)
        self.test.addCleanup(process.kill)
        return process

    def finish(self, process: Process, status: int = 0, text: str = "") -> str:
        """Gives the standard output of a success, and the standard error of a failure."""
        output, errors = process.communicate(text, timeout=LIMIT_S)
        self.test.assertEqual(process.returncode, status, output + errors)
        return output if status == 0 else errors

    def run(self, *words: str, status: int = 0, env: Mapping[str, str] = {}) -> str:
        return self.finish(self.start(*words, env=env), status)

    def json(self, *words: str) -> Any:
        return json.loads(self.run(*words, "--json"))

    def write(self, name: str, text: str) -> str:
        (self.folder / name).write_text(text)
        (self.folder / name).chmod(0o644)
        return name

    def up(self, *options: str, scenario: str = FABRIC) -> "Lab":
        return self.up_from(self.write("lab.toml", scenario), *options)

    def up_from(self, path: str, *options: str) -> "Lab":
        self.pid = self.json("up", path, *options)["pid"]
        self.test.addCleanup(self._take_down)
        return self

    def _take_down(self) -> None:
        self.start("down").communicate(timeout=LIMIT_S)

    def crash(self) -> None:
        os.kill(self.pid, signal.SIGKILL)

    def shell(self, nic: str, script: str, status: int = 0) -> str:
        return self.run("exec", nic, "--", "sh", "-c", script, status=status)

    def background(self, nic: str, script: str) -> Process:
        """Returns once the script has printed a line."""
        process = self.start("exec", nic, "--", "sh", "-c", script)
        assert process.stdout and process.stdout.readline(), process.communicate()
        return process

    def counters(self, where: str = "all") -> Any:
        return self.json("status", where)["counters"]

    def processes(self) -> list[int]:
        """The lab's own, and all that `exec` started: they inherit the lab's name."""
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if f"MRC_LAB={self.name}".encode() in (entry / "environ").read_bytes().split(b"\0"):
                    found.append(int(entry.name))
        return found

    def transfer(self, to: str, *options: str, env: Mapping[str, str] = {}) -> Any:
        """Sends a file from nic0 to nic3, checks it and returns the sender's result."""
        data = random.Random(1).randbytes(3_000_001)
        (self.folder / "in").write_bytes(data)
        (self.folder / "in").chmod(0o644)
        unset = ["env", "-u", "MRC_ROUTES"] if "--planes" in options else []
        receiver = self.start("exec", "nic3", "--", *unset, "mrc", "recv", "out", "--listen", to, *options)
        assert receiver.stderr
        address = receiver.stderr.readline().split()[-1]
        port = address.rpartition(":")[2]
        result = self.run("exec", "nic0", "--", *unset, "mrc", "send", "in", "--json", *options,
                          "--to", f"{to.partition(':')[0]}:{port}", env=env)
        self.finish(receiver)
        self.test.assertTrue((self.folder / "out").read_bytes() == data)
        return json.loads(result)


def succeeds_as_user(*command: str) -> bool:
    try:
        return subprocess.run(command, capture_output=True, **identity(USER)).returncode == 0
    except OSError:  # only root may become another user
        return False


def namespaces_are_allowed() -> bool:
    return succeeds_as_user("unshare", "--map-root-user", "--net", "--mount", "--pid", "--fork", "true")


def main() -> None:
    if not succeeds_as_user("true"):
        print("Skipped: only root can run the tests as another user")
        sys.exit(SKIPPED)
    result = unittest.main(exit=False, verbosity=2).result
    if not result.wasSuccessful():
        sys.exit(1)
    sys.exit(SKIPPED if len(result.skipped) == result.testsRun else 0)
