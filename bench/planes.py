#!/usr/bin/env python3
"""Streams a file between two hosts over eight shaped planes through the kernel's router, with a fault.

Prints JSON: goodput, the longest pause in delivery after the first second, and whether the bytes match.
The hosts are network namespaces, which need no root and are gone at the end.
"""

import argparse
import hashlib
import json
import os
import socket
import sys
import tempfile
import threading
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO

from namespaces import Failure, Unavailable, require
from topology import PORT, Topology

PLANES = 8
RATE = "250mbit"
TRANSPORTS = ("tcp", "mptcp", "mrc")
FAULTS = ("none", "plane", "loss1", "blackout")
DEFAULT_MIB = 768
DEFAULT_MTU = 4400
FAULT_AFTER_S = 1.2
BLACKOUT_S = 2
LIMIT_S = 40


@dataclass(frozen=True)
class Outcome:
    transport: str
    fault: str
    intact: bool
    gbps: float
    pause_ms: float
    burst: int | None


@dataclass(frozen=True)
class Delivery:
    digest: bytes
    gbps: float
    pause_s: float


def enable_mptcp(network: Topology) -> None:
    try:
        socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_MPTCP).close()
    except OSError as error:
        raise Unavailable(f"this kernel has no MPTCP: {error.strerror}") from error
    for host in network.sender, network.receiver:
        host.namespace.batch("ip", [f"mptcp limits set subflows {PLANES} add_addr_accepted {PLANES}"])
    further = network.receiver.addresses()[1:]
    network.receiver.namespace.batch("ip", [f"mptcp endpoint add {address} signal" for address in further])


def write_source(file: IO[bytes], mib: int) -> bytes:
    block, digest = os.urandom(1 << 20), hashlib.sha256()
    for index in range(mib):
        chunk = index.to_bytes(8, "big") + block[8:]
        file.write(chunk)
        digest.update(chunk)
    file.flush()
    return digest.digest()


def commands(network: Topology, transport: str, mrc: str, path: str) -> tuple[list[str], list[str]]:
    """The sender's and the receiver's."""
    sender, receiver = network.sender, network.receiver
    if transport == "mrc":
        where = receiver.endpoint()
        return ([mrc, "send", path, "--to", where, "--planes", ",".join(sender.addresses()), "--json"],
                [mrc, "recv", "-", "--listen", where, "--planes", ",".join(receiver.addresses())])
    script = Path(__file__).with_name("tcp_stream.py")
    peer = [sys.executable, str(script), transport, receiver.address(0), str(PORT)]
    return [*peer, "--send", path], peer


def inject(network: Topology, fault: str) -> None:
    time.sleep(FAULT_AFTER_S)
    if fault == "plane":  # silent, and on the plane that carried the set-up
        network.add_rule(f"{network.on_plane(0)} drop")
    if fault == "blackout":
        network.add_rule("drop")
        time.sleep(BLACKOUT_S)
        network.clear_rules()


def watch(output: IO[bytes], fault: threading.Thread) -> Delivery:
    """Reads the receiver's output to its end. The first byte starts the clock and the fault."""
    digest, total, pause = hashlib.sha256(), 0, 0.0
    first = last = 0.0
    while chunk := os.read(output.fileno(), 1 << 20):
        now = time.monotonic()
        if total == 0:
            first = now
            fault.start()
        elif now - first > 1:
            pause = max(pause, now - last)
        last, total = now, total + len(chunk)
        digest.update(chunk)
    if total:
        fault.join()
    return Delivery(digest.digest(), total * 8 / (last - first) / 1e9 if last > first else 0, pause)


def measure(transport: str, fault: str, *, mrc: str = "mrc", mib: int = DEFAULT_MIB, mtu: int = DEFAULT_MTU,
            ipv4: bool = False) -> Outcome:
    require("tc", "iproute2")
    with (Topology(PLANES, mtu=mtu, ipv4=ipv4, rate=RATE) as network, tempfile.NamedTemporaryFile() as source,
          tempfile.TemporaryFile() as messages):
        if transport == "mptcp":
            enable_mptcp(network)
        if fault == "loss1":
            network.add_rule("numgen random mod 100 0 drop")
        time.sleep(1.1)  # carrier changes settle within a second
        sent = write_source(source, mib)

        send, receive = commands(network, transport, mrc, source.name)
        env = {"MRC_TOKEN": "planes-check-token"}
        receiver = network.receiver.namespace.start(receive, limit_s=LIMIT_S, env=env, stderr=messages)
        time.sleep(0.5)
        sender = network.sender.namespace.start(send, limit_s=LIMIT_S, env=env, stderr=messages)
        assert receiver.stdout
        delivery = watch(receiver.stdout, threading.Thread(target=inject, args=(network, fault)))
        summary = sender.communicate()[0]
        intact = delivery.digest == sent and (sender.wait(), receiver.wait()) == (0, 0)
        if not intact:
            messages.seek(0)
            sys.stderr.write(messages.read().decode(errors="replace"))
    burst = json.loads(summary).get("burst") if summary else None
    return Outcome(transport, fault, intact, round(delivery.gbps, 3), round(delivery.pause_s * 1e3, 1), burst)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transport", choices=TRANSPORTS)
    parser.add_argument("fault", choices=FAULTS)
    parser.add_argument("--mrc", default="mrc", metavar="PATH", help="the mrc program")
    parser.add_argument("--mib", type=int, default=DEFAULT_MIB, metavar="N", help="the file's size")
    parser.add_argument("--mtu", type=int, default=DEFAULT_MTU, metavar="N")
    parser.add_argument("--ipv4", action="store_true")
    try:
        outcome = measure(**vars(parser.parse_args()))
    except (Unavailable, Failure) as error:
        print(f"planes.py: {error}", file=sys.stderr)
        return 1
    print(json.dumps(asdict(outcome)))
    return 0 if outcome.intact else 1


if __name__ == "__main__":
    sys.exit(main())
