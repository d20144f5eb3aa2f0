"""The simulated cases in which congestion control and path choice are hardest."""

import csv
import tempfile
from pathlib import Path
from typing import Any, Iterable, Sequence

from contenders import Sample, Setup
from drawn import WIRE_BITS, simulate

# NICs, NICs to a leaf, and the size for a pair.
ALL_TO_ALLS = [(48, 8, "256KiB"), (48, 8, "4MiB"), (64, 8, "1MiB"), (96, 16, "256KiB"), (256, 16, "256KiB")]
ROCE_TRIES = [[f"transport.qps={qps}", f"transport.roce.dcqcn={profile}"] for qps in (1, 4)
              for profile in ("hpcc", "off")]
# NICs, NICs to a leaf, planes, and the size of a flow.
PERMUTATIONS = [(32, 8, 8, "4MiB"), (16, 4, 1, "4MiB"), (64, 16, 4, "2MiB"), (32, 8, 2, "16MiB"),
                (32, 8, 1, "8MiB"), (16, 4, 8, "16MiB")]
PERMUTATION = ["traffic.pattern=permutation", "traffic.cross_leaf=true"]


def _run(setup: Setup, *settings: str) -> Any:
    return simulate(setup.program("mrc"), settings)


def _time(setup: Setup, *settings: str) -> float:
    result = _run(setup, *settings)
    return float(result["finish_us"]) if result["ok"] else float("inf")


def _gbps(setup: Setup, settings: Sequence[str], from_us: int, to_us: int) -> float:
    """A run is the start of any longer one, so two of them give what arrived between their ends."""
    first, last = (_run(setup, *settings, f"duration={end}us")["traffic"][0]["bytes"]
                   for end in (from_us, to_us))
    return float(WIRE_BITS * (last - first) / (to_us - from_us) / 1e3)


def _ratios(ratios: Iterable[float]) -> Sample:
    found = sorted(ratios)
    return Sample({"ratio_worst": found[0], "ratio_median": found[len(found) // 2]})


def _all_to_alls() -> list[list[str]]:
    return [[f"fabric.nics={nics}", f"fabric.nics_per_leaf={per_leaf}", "traffic.pattern=all-to-all",
             f"traffic.size={size}"] for nics, per_leaf, size in ALL_TO_ALLS]


def all_to_all_beside_roce(setup: Setup) -> Sample:
    roce = ["transport.kind=roce", "fabric.planes=1", "fabric.link_rate=400Gb/s"]
    return _ratios(min(_time(setup, *case, *roce, *tried) for tried in ROCE_TRIES)
                   / _time(setup, *case, "fabric.planes=4") for case in _all_to_alls())


def all_to_all_on_planes(setup: Setup) -> Sample:
    return _ratios(_time(setup, *case, "fabric.planes=1", "fabric.link_rate=800Gb/s") / _time(setup, *case)
                   for case in _all_to_alls())


def slow_spine(setup: Setup) -> Sample:
    ratios = []
    for nics, per_leaf, planes, size in PERMUTATIONS:
        case = [f"fabric.nics={nics}", f"fabric.nics_per_leaf={per_leaf}", f"fabric.planes={planes}",
                *PERMUTATION, f"traffic.size={size}", "fault.where=p0.spine1"]
        dead = _time(setup, *case, "fault.kind=silent")
        ratios += [dead / _time(setup, *case, "fault.kind=slow", f"fault.speed={speed}%")
                   for speed in (2, 5, 10, 25, 50)]
    return _ratios(ratios)


def slow_receiver(setup: Setup) -> Sample:
    case = ["fabric.nics=16", "traffic.pattern=incast", "fault.where=nic0", "fault.kind=slow",
            "fault.at=200us"]
    return _ratios(_gbps(setup, [*case, f"fabric.planes={planes}", f"traffic.senders={senders}",
                                 f"fault.speed={speed}%"], 1000, 5000) / (planes * speed)
                   for planes, senders in ((8, 1), (1, 1), (8, 4)) for speed in (5, 10, 20, 30))


def incast_shares(setup: Setup, milliseconds: int) -> Sample:
    def least(senders: int) -> float:
        result = _run(setup, f"fabric.nics={2 * senders + 2}", "traffic.pattern=incast",
                      f"traffic.senders={senders}", f"duration={milliseconds}ms")
        return float(result["traffic"][0]["goodput_gbps"]["min"]) * WIRE_BITS / 8 * senders / 800

    return _ratios(least(senders) for senders in (7, 16, 64, 128, 512))


def repaired_plane(setup: Setup) -> Sample:
    """Its rate from 200 to 250 us after the repair, over its rate before the fault."""
    def recovered(nics: int, per_leaf: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            simulate(setup.program("mrc"),
                     [f"fabric.nics={nics}", f"fabric.nics_per_leaf={per_leaf}", *PERMUTATION,
                      "fault.where=p0.spine1", "fault.kind=silent", "fault.at=100us", "fault.until=250us",
                      "duration=500us", "interval=50us"], folder)
            with Path(folder, "series.csv").open(newline="") as file:
                delivered = [int(row["p0_bytes"]) for row in csv.DictReader(file)]
        return delivered[9] / delivered[1]

    return _ratios([recovered(32, 8), recovered(64, 16), recovered(256, 16)])
