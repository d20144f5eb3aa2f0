"""Checked traffic through a lab while its fabric and its processes are mistreated at random.

It goes in rounds. Between two, all that comes and goes has gone, and the processes that stay are weighed.
A seed fixes the faults and the data, though not the scheduler's part in a run.
"""

import argparse
import asyncio
import os
import secrets
import signal
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from random import Random
from typing import Awaitable, Callable, Iterable

from faults import Fault, fabric_faults, inflict, outages
from programs import LINKS, TIMEOUT_S, Failure, Lab, require, within
from traffic import Nodes, Stream, send_file

CALLS_AT_ONCE = 4
# What may be gained after the first third of the rounds, in which buffers and pools fill.
ALLOWANCE = {"descriptors": 0, "threads": 0, "heap_kib": 64, "memory_kib": 1024}
FEWEST_ROUNDS_JUDGED = 6

Weights = dict[str, dict[str, int]]


class Soak:
    def __init__(self, lab: Lab, options: argparse.Namespace) -> None:
        self.lab, self.options = lab, options
        self.nodes = {link: Nodes(lab, link) for link in LINKS}
        self.streams = [Stream(lab, link, options.seed) for link in LINKS]
        self.weights: list[Weights] = []
        self.started = time.monotonic()

    def say(self, text: str) -> None:
        print(f"{time.monotonic() - self.started:7.2f}  {text}", file=sys.stderr, flush=True)

    async def run(self) -> None:
        streams = asyncio.gather(self.streams[0].run([0, 2]), self.streams[1].run([3, 1]))
        keepers = [asyncio.create_task(nodes.keep(index))
                   for nodes in self.nodes.values() for index in range(Nodes.COUNT)]
        rounds = asyncio.create_task(self.play_rounds(streams))
        # The keepers end only by failing.
        while not rounds.done():
            watched = [rounds, *keepers, *([] if streams.done() else [streams])]
            for task in (await asyncio.wait(watched, return_when=asyncio.FIRST_COMPLETED))[0]:
                task.result()

    async def play_rounds(self, streams: Awaitable[object]) -> None:
        for number in range(self.options.rounds):
            await self.play_round(number)
            self.weights.append(await self.weigh())
            self.say(f"round {number + 1} of {self.options.rounds}: {describe(self.lab)}")
        for stream in self.streams:
            stream.ending = True
        await within(TIMEOUT_S, asyncio.shield(streams), "ending the streams")

    async def play_round(self, number: int) -> None:
        start, length = time.monotonic(), self.options.round_seconds

        def random_for(purpose: str) -> Random:
            return Random(f"{self.options.seed} {number} {purpose}")

        async def repeat(work: Callable[[Random], Awaitable[None]], random: Random) -> None:
            while time.monotonic() < start + length:
                await work(random)

        async def follow(faults: Iterable[Fault]) -> None:
            for fault in faults:
                await asyncio.sleep(start + fault.at - time.monotonic())
                if self.options.verbose:
                    self.say(str(fault))
                await inflict(fault, self.lab, self.nodes)

        await asyncio.gather(
            follow(fabric_faults(random_for("fabric"), length)),
            follow(outages(random_for("outages"), length)),
            *(repeat(partial(send_file, self.lab, link), random_for(f"{link} files")) for link in LINKS),
            *(repeat(self.nodes[link].converse, random_for(f"{link} calls {caller}"))
              for link in LINKS for caller in range(CALLS_AT_ONCE)))

    async def weigh(self) -> Weights:
        heaps = {}
        for nodes in self.nodes.values():
            await within(TIMEOUT_S, nodes.until_ready(), "starting a node")
            for index in range(Nodes.COUNT - 1):
                heaps[nodes.nodes[index].program.role] = {"heap_kib": await nodes.nodes[index].heap_kib()}
        roles = ["lab", *(f"{link} stream {end}" for link in LINKS for end in ("sender", "receiver")), *heaps]
        # The least of several looks, since a device opens its controller's state now and then.
        looks = []
        for _ in range(5):
            looks.append({role: self.lab.roles[role].weigh() for role in roles})
            await asyncio.sleep(0.05)
        return {role: {key: min(look[role][key] for look in looks) for key in looks[0][role]}
                | heaps.get(role, {}) for role in roles}

    def judge_weights(self) -> None:
        settled = len(self.weights) // 3
        heading = f"after round {settled + 1}, and at the end"
        print(f"{heading:30}" + "".join(f"{key:>16}" for key in ALLOWANCE))
        grown = []
        for role, last in self.weights[-1].items():
            first = self.weights[settled][role]
            print(f"{role:30}" + "".join(f"{f'{first[key]} {last[key]}' if key in last else '':>16}"
                                         for key in ALLOWANCE))
            grown += [f"{key} of {role}: {[weights[role][key] for weights in self.weights]}"
                      for key in last if last[key] > first[key] + ALLOWANCE[key]]
        if len(self.weights) < FEWEST_ROUNDS_JUDGED:
            print(f"Growth is judged only in {FEWEST_ROUNDS_JUDGED} rounds or more.")
        else:
            require(not grown, "growth in " + "; ".join(grown))


def describe(lab: Lab) -> str:
    return ", ".join(f"{count:,} {what}" for what, count in sorted(lab.counts.items()))


async def soak_in(folder: Path, options: argparse.Namespace) -> None:
    this = asyncio.current_task()
    assert this
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, this.cancel)
    lab = Lab(options.programs.resolve(), folder)
    soak = Soak(lab, options)
    try:
        await lab.up(options.seed, options.link_rate, options.rounds * (options.round_seconds + TIMEOUT_S))
        await soak.run()
        counters = (await lab.ask("status"))["counters"]
    finally:
        asyncio.get_running_loop().set_exception_handler(lambda *_: None)  # only the first failure counts
        for task in asyncio.all_tasks() - {this}:
            task.cancel()
        await lab.down()
    seconds = time.monotonic() - soak.started
    cpu_s = sum(os.times()[:4])
    print(f"{seconds:.0f} s at {cpu_s / seconds:.2f} of a core: {describe(lab)}")
    print(f"The fabric dropped {sum(counters['drops'].values()):,} and trimmed {counters['trimmed']:,} of "
          f"{counters['from_hosts']:,} frames. Kills were reported within {lab.slowest_notice_s:.1f} s.")
    soak.judge_weights()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=secrets.randbits(32), help="default: a new one")
    parser.add_argument("--rounds", type=int, default=15, help="default: 15")
    parser.add_argument("--round-seconds", type=float, default=60, help="default: 60")
    parser.add_argument("--link-rate", default="4Mb/s", help="sets the CPU that it takes; default: 4Mb/s")
    parser.add_argument("--programs", type=Path, default=Path("build/release/bin"),
                        help="the folder of mrc and soak_node; default: build/release/bin")
    parser.add_argument("--verbose", action="store_true", help="print each fault")
    options = parser.parse_args()
    if options.rounds < 1 or options.round_seconds <= 0 or options.seed < 0:
        parser.error("the rounds and their length must be more than 0, and the seed at least 0")
    replay = (f'make soak ARGS="--seed {options.seed} --rounds {options.rounds} '
              f'--round-seconds {options.round_seconds:g} --link-rate {options.link_rate}"')
    print(replay, flush=True)
    with tempfile.TemporaryDirectory(prefix="mrc-soak-") as folder:
        try:
            asyncio.run(soak_in(Path(folder), options))
        except Failure as failure:
            print(f"FAILED: {failure}\nReplay: {replay}")
            return 1
        except asyncio.CancelledError:
            print("Interrupted")
            return 1
    print("Passed")
    return 0


if __name__ == "__main__":
    sys.exit(main())
