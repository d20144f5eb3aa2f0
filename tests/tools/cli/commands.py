"""Runs the real `mrc`, named by $MRC, on loopback."""

import json
import os
import random
import subprocess
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NoReturn

TIMEOUT_S = 60


def noise(size: int) -> bytes:
    return random.Random(size).randbytes(size)


def strict_json(text: str | bytes) -> Any:
    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


@dataclass
class Outcome:
    status: int
    stdout: bytes
    stderr: str


class Process:
    def __init__(self, popen: "subprocess.Popen[bytes]") -> None:
        assert popen.stdin and popen.stdout and popen.stderr
        self.popen = popen
        self.stdin: IO[bytes] = popen.stdin
        self.stdout: IO[bytes] = popen.stdout
        self.stderr: IO[bytes] = popen.stderr

    def address(self) -> str:
        """Waits until it listens, and says where."""
        line = self.stderr.readline().decode()
        assert "listening on " in line, line
        return line.split("listening on ")[1].split()[0]

    def finish(self, stdin: bytes = b"") -> Outcome:
        stdout, stderr = self.popen.communicate(stdin, timeout=TIMEOUT_S)
        return Outcome(self.popen.returncode, stdout, stderr.decode(errors="replace"))

    def wait(self) -> Outcome:
        """The same, but with its pipes left as they are until it has ended by itself."""
        return Outcome(self.popen.wait(TIMEOUT_S), b"", self.stderr.read().decode())


class CommandTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def start(self, *arguments: str, token: str | None = None, under: tuple[str, ...] = ()) -> Process:
        environment = {name: value for name, value in os.environ.items() if name != "MRC_TOKEN"}
        if token is not None:
            environment["MRC_TOKEN"] = token
        # A script's background jobs inherit an ignored SIGINT.
        command = ["env", "--default-signal", *under, os.path.abspath(os.environ["MRC"]), *arguments]
        popen = subprocess.Popen(command, cwd=self.folder, env=environment, bufsize=0,
                                 stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.addCleanup(popen.__exit__, None, None, None)
        self.addCleanup(popen.kill)
        return Process(popen)

    def mrc(self, *arguments: str) -> Outcome:
        return self.start(*arguments).finish()

    def recv(self, *arguments: str, token: str | None = None, under: tuple[str, ...] = ()) -> Process:
        return self.start("recv", *arguments, "--listen", "127.0.0.1:0", token=token, under=under)

    def send(self, receiver: Process, *arguments: str, token: str | None = None) -> Process:
        return self.start("send", *arguments, "--to", receiver.address(), token=token)

    def files(self) -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in self.folder.iterdir()}

    def assert_done(self, *outcomes: Outcome) -> None:
        for outcome in outcomes:
            self.assertEqual(outcome.status, 0, outcome.stderr)

    def assert_failed(self, cause: str, *outcomes: Outcome, status: int = 1) -> None:
        for outcome in outcomes:
            self.assertEqual(outcome.status, status, outcome.stderr)
            self.assertIn(cause, outcome.stderr)
