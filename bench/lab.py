"""Measurements of the live fabric: embedded in `mrc perf`, and between the hosts of `mrc lab`.

A QP that fails ends `mrc perf` with an error, and that fails the benchmark.
"""

import dataclasses
import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any, Sequence

import contenders
from contenders import LIMIT_S, PORT, Sample, Setup
from namespaces import Failure, Owner, Process, Unavailable, stop

SCENARIOS = Path(__file__).resolve().parents[1] / "scenarios"
SHAPED = SCENARIOS / "lab.toml"
UNSHAPED = SCENARIOS / "lab-unshaped.toml"
SILENT_SPINE = SCENARIOS / "lab-spine.toml"
SHAPED_RATE = 8 * 250e6 / 8  # bytes a second
RECEIVER = "nic3"  # three switches away from nic0
SETTLE_S = 0.5


class Lab(Owner):
    """A lab in the foreground, which ends with its command."""

    def __init__(self, setup: Setup, scenario: Path) -> None:
        super().__init__()
        self._mrc = setup.program("mrc")
        self._env = {**os.environ, "MRC_LAB": f"bench-{os.getpid()}"}
        self._next_port = PORT
        command = self._start("up", str(scenario), "--foreground", "--json")
        assert command.stdout
        answer = json.loads(command.stdout.readline())
        if not answer["ok"]:
            self.close()
            raise (Unavailable if "namespaces" in answer["error"] else Failure)(answer["error"])

    def _start(self, *words: str) -> Process:
        process = subprocess.Popen([self._mrc, "lab", *words], env=self._env, stdin=subprocess.DEVNULL,
                                   stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self._resources.callback(stop, process)
        return process

    def ask(self, *words: str) -> Any:
        return result_of(self._start(*words, "--json"))

    def start_flow(self, sender: str, seconds: float) -> Process:
        """Writes are small, so that the time between their completions shows a pause."""
        self._next_port += 1
        place = f"{RECEIVER}:{self._next_port}"
        listener = self._start("exec", RECEIVER, "--", self._mrc, "perf", "--listen", place)
        assert listener.stderr
        listener.stderr.readline()
        return self._start("exec", sender, "--", self._mrc, "perf", "--to", place, "--size=64KiB",
                           f"--seconds={seconds}", "--json")

    def await_traffic(self, senders: Sequence[str]) -> None:
        """Setting a flow up takes a while, and longer with several."""
        give_up = time.monotonic() + LIMIT_S
        while any(self.ask("status", sender)["counters"]["from_hosts_bytes"] < 1 << 20 for sender in senders):
            if time.monotonic() > give_up:
                raise Failure("nothing flowed")
            time.sleep(0.05)

    def link_use(self, seconds: float) -> float:
        """Percent of the receiver's links that arriving frames fill, by the fabric's own counters."""
        first = self.ask("status", RECEIVER)
        time.sleep(seconds)
        last = self.ask("status", RECEIVER)
        delivered = last["counters"]["to_hosts_bytes"] - first["counters"]["to_hosts_bytes"]
        return float(100 * delivered / (last["uptime_s"] - first["uptime_s"]) / SHAPED_RATE)


def result_of(process: Process) -> Any:
    try:
        output, errors = process.communicate(timeout=LIMIT_S)
    except subprocess.TimeoutExpired as error:
        raise Failure("mrc did not finish") from error
    if process.returncode != 0:
        raise Failure(errors.decode(errors="replace").strip())
    return json.loads(output)


def embedded(setup: Setup) -> Sample:
    return contenders.mrc_perf(setup, f"--fabric={UNSHAPED}")


def pause(setup: Setup, scenario: Path) -> Sample:
    """The run is short, so that the longest pause is the fault's and not the machine's."""
    return contenders.mrc_perf(dataclasses.replace(setup, seconds=0.3), f"--fabric={scenario}")


def namespaces(setup: Setup) -> Sample:
    with Lab(setup, UNSHAPED) as lab:
        result = result_of(lab.start_flow("nic0", setup.seconds))
    return Sample({"gbps": result["gbps"]}, result["burst"])


def outage(setup: Setup, where: str, kind: str) -> Sample:
    """The rate during a fault counts from its very start, and the one after it from SETTLE_S later."""
    phase_s = setup.seconds / 2
    with Lab(setup, SHAPED) as lab:
        flow = lab.start_flow("nic0", 3 * phase_s + 3 * SETTLE_S)
        lab.await_traffic(["nic0"])
        before = lab.link_use(phase_s)
        lab.ask("fault", where, kind)
        during = lab.link_use(phase_s)
        lab.ask("heal", where)
        time.sleep(SETTLE_S)
        after = lab.link_use(phase_s)
        result = result_of(flow)
    return Sample({"link_use": before, "during": 100 * during / before, "after": 100 * after / before,
                   "pause_ms": result["forward"]["longest_pause_ms"]}, result["burst"])


def incast(setup: Setup) -> Sample:
    with Lab(setup, SHAPED) as lab:
        senders = ("nic0", "nic1", "nic2")
        flows = [lab.start_flow(sender, setup.seconds + 2 * SETTLE_S) for sender in senders]
        lab.await_traffic(senders)
        link_use = lab.link_use(setup.seconds)
        results = [result_of(flow) for flow in flows]
        trimmed = lab.ask("status")["counters"]["trimmed"]
    return Sample({"link_use": link_use, "trimmed": trimmed,
                   "evs_retired": sum(result["evs_retired"] for result in results)})
