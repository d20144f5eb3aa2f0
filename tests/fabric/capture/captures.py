"""What the tests of `mrc decode` and of the Wireshark dissector share."""

import json
import os
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

MRC = os.environ["MRC"]
ETHERNET = 1
Packet = dict[str, Any]


def read_frames(path: Path) -> list[bytes]:
    data, at, frames = path.read_bytes(), 24, []
    while at < len(data):
        (size,) = struct.unpack_from("<I", data, at + 8)
        frames.append(data[at + 16:at + 16 + size])
        at += 16 + size
    return frames


def pcap(frames: list[bytes], link: int = ETHERNET, snap: int = 65535, order: str = "<") -> bytes:
    """Frame n is at n microseconds, here and in pcapng()."""
    records = (struct.pack(order + "4I", 0, number, len(frame[:snap]), len(frame)) + frame[:snap]
               for number, frame in enumerate(frames))
    return struct.pack(order + "IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, snap, link) + b"".join(records)


def pcapng(frames: list[bytes]) -> bytes:
    def block(kind: int, body: bytes) -> bytes:
        body += bytes(-len(body) % 4)
        size = struct.pack("<I", len(body) + 12)
        return struct.pack("<I", kind) + size + body + size
    section = block(0x0a0d0d0a, struct.pack("<IHHq", 0x1a2b3c4d, 1, 0, -1))
    interface = block(1, struct.pack("<HHI", ETHERNET, 0, 65535))
    packets = (block(6, struct.pack("<5I", 0, 0, number, len(frame), len(frame)) + frame)
               for number, frame in enumerate(frames))
    return section + interface + b"".join(packets)


def decode(capture: bytes | Path, *options: str) -> subprocess.CompletedProcess[str]:
    """Bytes go through a pipe."""
    piped = capture if isinstance(capture, bytes) else b""
    name = "-" if isinstance(capture, bytes) else str(capture)
    done = subprocess.run([MRC, "decode", name, *options], input=piped, capture_output=True, timeout=120)
    return subprocess.CompletedProcess(done.args, done.returncode, done.stdout.decode(), done.stderr.decode())


def packets_of(capture: bytes | Path, *options: str) -> list[Packet]:
    done = decode(capture, "--json", *options)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


class Case(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.sample = self.folder / "sample.pcap"
        subprocess.run([os.environ["SAMPLE_CAPTURE"], self.sample], check=True)
        self.frames = read_frames(self.sample)

    def reference(self, name: str) -> Path:
        folder = os.environ.get("MRC_REFERENCE")
        if not folder:
            self.skipTest("set MRC_REFERENCE to the folder that holds vectors/")
        return Path(folder, "vectors", name)
