"""The mapper against random sets of faults, in the simulator."""

import functools
import json
import random
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from contenders import Sample, Setup
from namespaces import Failure

NICS, PLANES, PER_LEAF = 8192, 8, 64
LEAVES, SPINES = NICS // PER_LEAF, PER_LEAF
SETS = 100
LATEST_START_US = 100
# With no survey the faults meet the routine, a quarter of the budget. That has 80 sweeps to see a first
# loss, which a link that loses 5% escapes once in 3,000 times.
SCENARIO = f"""
duration = "4.4ms"
[fabric]
nics = {NICS}
planes = {PLANES}
nics_per_leaf = {PER_LEAF}
[mapper]
enabled = true
survey = "0s"
"""


@dataclass(frozen=True)
class Fault:
    kind: str
    at_us: int


def _draw(seed: int) -> dict[str, Fault]:
    """NIC links, fabric links and switches are equally likely, as are dead and lossy ones."""
    dice = random.Random(seed)
    faults: dict[str, Fault] = {}
    count = dice.randint(1, 5)
    while len(faults) < count:
        plane, leaf, spine = dice.randrange(PLANES), dice.randrange(LEAVES), dice.randrange(SPINES)
        where = dice.choice([f"nic{dice.randrange(NICS)}.p{plane}", f"p{plane}.leaf{leaf}-spine{spine}",
                             dice.choice([f"p{plane}.leaf{leaf}", f"p{plane}.spine{spine}"])])
        kind = dice.choice(["down", "silent", "loss", "loss"])
        faults[where] = Fault(kind, dice.randrange(LATEST_START_US))
    return faults


def _simulate(mrc: str, seed: int, faults: dict[str, Fault]) -> Any:
    text = f"seed = {seed}{SCENARIO}"
    for where, fault in faults.items():
        text += f'[[fault]]\nwhere = "{where}"\nkind = "{fault.kind}"\nat = "{fault.at_us}us"\n'
        text += 'loss = "5%"\n' if fault.kind == "loss" else ""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "faults.toml")
        path.write_text(text)
        run = subprocess.run([mrc, "sim", str(path), "--json", "--threads=1"], capture_output=True, text=True)
    if run.returncode != 0:
        raise Failure(f"mrc sim ended with status {run.returncode}: {run.stderr.strip()}")
    return json.loads(run.stdout)


@functools.cache
def _figures(mrc: str, sets: int) -> dict[str, float]:
    """The runs are seeded, so repeating them would tell nothing more."""
    exact = false_positives = 0
    share = cpu_s = 0.0
    delays: dict[str, list[float]] = {"dead": [], "lossy": []}
    for seed in range(1, sets + 1):
        faults = _draw(seed)
        result = _simulate(mrc, seed, faults)
        suspects = result["suspects"]
        exact += {suspect["where"] for suspect in suspects} == set(faults)
        # A false positive counts even if it was lifted.
        false_positives += sum(each["where"] not in faults for each in suspects + result["mapper"]["lifted"])
        share = max(share, result["mapper"]["busiest_link_share"])
        cpu_s += result["run"]["cpu_s"]
        for suspect in suspects:
            if fault := faults.get(suspect["where"]):
                delays["lossy" if fault.kind == "loss" else "dead"].append(suspect["named_us"] - fault.at_us)
    figures = {"exact": 100 * exact / sets, "false_positives": false_positives, "probe_share": 100 * share,
               "cpu_s": cpu_s}
    for name, times in delays.items():
        figures |= {f"{name}_p50_us": statistics.median(times), f"{name}_max_us": max(times)}
    return figures


def random_faults(setup: Setup) -> Sample:
    return Sample(_figures(str(setup.program("mrc")), SETS))
