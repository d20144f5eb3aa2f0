"""The benchmarks: who runs beside whom, and what must hold."""

from dataclasses import dataclass
from functools import partial
from typing import Callable, Literal, Mapping, Sequence

import contenders
import lab
from contenders import MIB, Sample, Setup

OURS = "SoftMRC"

UNITS = {
    "gbps": "Gb/s",
    "mpps": "M writes/s",
    "p50_us": "us, median",
    "mean_us": "us, mean",
    "pause_ms": "ms, longest pause",
    "packet_ns": "ns a packet",
    "allocations": "allocations",
    "qp_bytes": "bytes a QP",
    "link_use": "% of the links filled",
    "during": "% of the rate meanwhile",
    "after": "% of the rate afterwards",
    "trimmed": "packets trimmed",
    "evs_retired": "EVs retired",
}

Contender = Callable[[Setup], Sample]


@dataclass(frozen=True)
class Target:
    """A bound on our median or, with a peer, on its ratio to the peer's. An aim may be missed."""

    figure: str
    relation: Literal[">=", "<="]
    bound: float
    peer: str | None = None
    aim: bool = False

    def holds(self, ours: float, theirs: float = 1) -> bool:
        return ours >= self.bound * theirs if self.relation == ">=" else ours <= self.bound * theirs


@dataclass(frozen=True)
class Benchmark:
    name: str
    work: str
    figures: Sequence[str]
    contenders: Mapping[str, Contender]
    targets: Sequence[Target] = ()


def _perf(*options: str) -> Contender:
    return lambda setup: contenders.mrc_perf(setup, *options)


def _planes(fault: str, work: str, *targets: Target) -> Benchmark:
    transports = {OURS: "mrc", "MPTCP": "mptcp", "TCP": "tcp"}
    if fault == "plane":
        del transports["TCP"]  # its only plane is the one that dies
    runs = {name: partial(contenders.shaped_planes, transport=transport, fault=fault)
            for name, transport in transports.items()}
    return Benchmark(f"planes-{fault}", f"8 planes of 250 Mb/s, {work}", ["gbps", "pause_ms"], runs, targets)


def _outage(name: str, where: str, kind: str, work: str) -> Benchmark:
    return Benchmark(f"lab-{name}", f"a lab with 8 planes of 250 Mb/s, {work}",
                     ["link_use", "during", "after", "pause_ms"],
                     {OURS: partial(lab.outage, where=where, kind=kind)},
                     [Target("link_use", ">=", 90), Target("during", ">=", 85), Target("after", ">=", 98)])


BENCHMARKS = [
    Benchmark("bandwidth", "1 MiB writes over loopback", ["gbps"],
              {OURS: _perf("--size=1MiB"),
               "UDP ceiling": partial(contenders.udp_ceiling, burst=15),
               "UCX": partial(contenders.ucx_put, size=MIB),
               "iperf3": contenders.iperf3},
              [Target("gbps", ">=", 0.8, "UDP ceiling"),
               Target("gbps", ">=", 2, "UCX"),
               Target("gbps", ">=", 1, "iperf3", aim=True)]),
    Benchmark("burst1", "1 MiB writes over loopback, each packet on its own path", ["gbps"],
              {OURS: _perf("--size=1MiB", "--burst=1"),
               "UDP ceiling": partial(contenders.udp_ceiling, burst=1)},
              [Target("gbps", ">=", 0.8, "UDP ceiling", aim=True)]),
    Benchmark("latency", "8 bytes, one way", ["mean_us", "p50_us"],
              {OURS: _perf("--latency", "--size=8"), "libfabric": contenders.libfabric_pingpong},
              [Target("mean_us", "<=", 1, "libfabric")]),
    Benchmark("rate", "8-byte writes", ["mpps"],
              {OURS: _perf("--size=8"), "UCX": partial(contenders.ucx_put, size=8)},
              [Target("mpps", ">=", 5, "UCX")]),
    _planes("none", "no fault", Target("gbps", ">=", 1.85)),
    _planes("plane", "one dies silently", Target("gbps", ">=", 1.65), Target("pause_ms", "<=", 0.1, "MPTCP")),
    _planes("loss1", "1% loss", Target("gbps", ">=", 1.7)),
    _planes("blackout", "all dead for 2 s", Target("pause_ms", "<=", 2300)),
    Benchmark("lab-embedded", "three switches in shared memory, unshaped", ["gbps"],
              {OURS: lab.embedded}, [Target("gbps", ">=", 10)]),
    Benchmark("lab-veth", "three switches between namespaces, unshaped", ["gbps"],
              {OURS: lab.namespaces}, [Target("gbps", ">=", 2)]),
    Benchmark("lab-pause", "8 planes of 250 Mb/s in shared memory, a spine falls silent", ["pause_ms"],
              {OURS: partial(lab.pause, scenario=lab.SILENT_SPINE),
               "no fault": partial(lab.pause, scenario=lab.SHAPED)},
              [Target("pause_ms", "<=", 5)]),
    _outage("spine", "p0.spine0", "silent", "a spine falls silent"),
    _outage("port", "nic0.p0", "down", "one port goes down"),
    Benchmark("lab-incast", "a lab with 8 planes of 250 Mb/s, three senders to one",
              ["link_use", "trimmed", "evs_retired"], {OURS: lab.incast},
              [Target("trimmed", ">=", 1), Target("evs_retired", "<=", 0)]),
    Benchmark("engine", "the engine alone, both ends", ["packet_ns", "allocations", "qp_bytes"],
              {OURS: contenders.engine},
              [Target("packet_ns", "<=", 200),
               Target("allocations", "<=", 0),
               Target("qp_bytes", "<=", 4096)]),
]
