"""Ranks as processes: `mrc perf --collective` and the example, on loopback, in a lab and across a router."""

import ipaddress
import itertools
import json
import os
import pty
import shutil
import signal
import subprocess
import unittest
from typing import Any

from labs import FABRIC, LIMIT_S, Lab, Process, eventually, main
from namespaces import Unavailable
from topology import Topology

MRC = os.environ["MRC"]
BARE = {"PATH": os.environ["PATH"], "TERM": "xterm"}
PORTS = itertools.count(29000)
BRIEF = ("--iterations", "1", "--warm-up", "0")
ENDLESS = ("--collective", "all-reduce", "--size", "1MB", "--iterations", "100000000", "--json")


def free_place():
    """A loopback address of this process's own: a port that was found free could be taken before its use."""
    return f"{ipaddress.ip_address('127.128.0.0') + os.getpid()}:{next(PORTS)}"


def job(size, place=None):
    place = place or free_place()
    return [{"RANK": str(rank), "WORLD_SIZE": str(size), "MRC_MEET": place} for rank in range(size)]


def is_measuring(process):
    """A rank listens only while it joins."""
    folder = f"/proc/{process.pid}"
    with open(f"{folder}/net/tcp") as table:
        listeners = {f"socket:[{row[9]}]" for row in map(str.split, table) if row[3] == "0A"}
    try:
        return not listeners & {os.readlink(f"{folder}/fd/{name}") for name in os.listdir(f"{folder}/fd")}
    except FileNotFoundError:
        return False


class Case(unittest.TestCase):
    def start(self, *command: str, env: Any = None, stderr: int = subprocess.PIPE) -> Process:
        process = subprocess.Popen(["env", "--default-signal", *command], stdout=subprocess.PIPE,
                                   stderr=stderr, text=True, env={**BARE, **(env or {})})
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status=0):
        output, errors = process.communicate(timeout=LIMIT_S)
        self.assertEqual(process.returncode, status, f"{output}{errors}")
        return output if status == 0 else f"{output}{errors}"

    def assert_intact(self, outputs, ranks):
        result = json.loads(outputs[0])
        self.assertEqual((result["ok"], result["intact"], result["ranks"]), (True, True, ranks))
        self.assertFalse(any(outputs[1:]))
        return result


class Measurements(Case):
    def test_a_sweep_has_the_columns_of_nccl_tests(self):
        words = "perf --collective all_gather --sweep --size 100".split()
        text = self.finish(self.start(MRC, *words, *BRIEF))
        self.assertIn("size count type redop root time algbw busbw #wrong time", " ".join(text.split()))
        rows = [line.split() for line in text.splitlines() if not line.startswith("#")]
        self.assertEqual([row[:2] for row in rows], [[str(8 * n), str(n)] for n in (1, 2, 4, 8, 12)])
        self.assertEqual({(len(row), row[8], row[12]) for row in rows}, {(13, "0", "0")})

    def test_every_collective_is_checked_and_has_its_bus_factor(self):
        cases = {"all-reduce --op avg --type float16": 4 / 3, "reduce --op prod --type int8 --root 2": 1,
                 "reduce-scatter --type bfloat16": 2 / 3, "all-gather": 2 / 3, "broadcast --root 1": 1,
                 "gather": 2 / 3, "scatter --type float64": 2 / 3, "all-to-all": 2 / 3, "send-receive": 1}
        for words, factor in cases.items():
            with self.subTest(words):
                command = [MRC, "perf", "--collective", *words.split(), "--size", "100kB", "--json", *BRIEF]
                ranks = [self.start(*command, env=env) for env in job(3)]
                [row] = self.assert_intact([self.finish(rank) for rank in ranks], 3)["sizes"]
                timing = row["out_of_place"] or row["in_place"]
                self.assertAlmostEqual(timing["algbw_gbytes_per_s"], row["size"] / timing["time_us"] / 1e3)
                self.assertAlmostEqual(timing["busbw_gbytes_per_s"], timing["algbw_gbytes_per_s"] * factor)

    def test_bad_input_is_refused_before_any_wait(self):
        elsewhere = {"RANK": "0", "WORLD_SIZE": "2"}
        for words, env, cause in [("--collective allreduce", {}, "did you mean 'all-reduce'"),
                                  ("--type int8", {}, "--type goes with --collective"),
                                  ("--collective barrier --latency", {}, "goes without"),
                                  ("--collective gather --op max", {}, "takes no --op"),
                                  ("--collective reduce --op xor", {}, "integer"),
                                  ("--collective reduce --root 2", {}, "ranks are 0 to 1"),
                                  ("--collective barrier", elsewhere, "set MRC_MEET"),
                                  ("--collective barrier", {**elsewhere, "MRC_MEET": "node0"}, "MRC_TOKEN")]:
            self.assertIn(cause, self.finish(self.start(MRC, "perf", *words.split(), env=env), 2))

    def test_the_example(self):
        ranks = [self.start(os.environ["EXAMPLE"], env=env) for env in job(2)]
        self.assertEqual([self.finish(rank) for rank in ranks],
                         [f"rank {n} of 2 has the mean 0.5\n" for n in (0, 1)])

    @unittest.skipUnless(shutil.which("mpirun.openmpi"), "needs openmpi-bin")
    def test_under_mpirun(self):
        launch = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", "3"]
        launcher = self.start(*launch, MRC, "perf", "--collective", "barrier", "--json")
        self.assert_intact([self.finish(launcher)], 3)


class LostRanks(Case):
    def running_job(self, timeout):
        """Three ranks, once all have joined."""
        terminal, its_side = pty.openpty()
        self.addCleanup(os.close, terminal)
        self.addCleanup(os.close, its_side)
        ranks = [self.start(MRC, "perf", *ENDLESS, "--timeout", timeout, env=env,
                            stderr=its_side if env["RANK"] == "0" else subprocess.PIPE) for env in job(3)]
        self.assertIn(b"all-reduce", os.read(terminal, 4096))
        eventually(lambda: all(map(is_measuring, ranks)))
        return ranks

    def test_a_killed_rank_is_named_long_before_the_timeout(self):
        ranks = self.running_job("1h")
        ranks[1].kill()
        for rank in ranks[0], ranks[2]:
            self.assertIn("rank 1 has died", self.finish(rank, 1))

    def freeze_a_rank(self, timeout_s):
        ranks = self.running_job(f"{timeout_s}s")
        ranks[2].send_signal(signal.SIGSTOP)
        for rank in ranks[:2]:
            self.assertIn(f"timed out after {timeout_s} s: rank 2 ", self.finish(rank, 1))

    def test_a_frozen_rank_is_named_at_the_timeout(self):
        try:
            self.freeze_a_rank(1)
        except (AssertionError, OSError):  # on a busy host, sound ranks too can miss a short timeout
            self.freeze_a_rank(15)

    def test_ranks_that_differ_about_the_job_are_told(self):
        first, second = job(2)
        ranks = [self.start(MRC, "perf", *ENDLESS, env=env) for env in (first, {**second, "WORLD_SIZE": "3"})]
        for rank in ranks:
            self.assertIn("rank 1 was told of 3 ranks, and rank 0 of 2", self.finish(rank, 1))


class Networks(Case):
    WORK = ("perf", "--collective", "all-reduce", "--size", "1MB", "--json", *BRIEF)

    def test_hosts_find_their_addresses_unaided(self):
        try:
            network = Topology(1, mtu=4400, ipv4=True)
        except Unavailable as reason:
            self.skipTest(str(reason))
        self.addCleanup(network.close)
        hosts = network.sender, network.receiver, network.sender
        ranks = [host.namespace.start([MRC, *self.WORK], limit_s=LIMIT_S, env={**env, "MRC_TOKEN": "test"})
                 for host, env in zip(hosts, job(3, network.sender.endpoint()))]
        result = self.assert_intact([self.finish(rank) for rank in ranks], 3)
        self.assertEqual([plane["address"] for plane in result["planes"]], network.sender.addresses())

    def test_a_lab_with_a_dead_port_and_a_rebooting_spine(self):
        lab = Lab(self).up("--link", "memory", scenario=FABRIC)
        lab.run("fault", "nic2.p0", "down")
        lab.run("fault", "p1.spine0", "reboot", "--for", "1s")
        ranks = [lab.start("exec", f"nic{env['RANK']}", "--", "mrc", *self.WORK, env=env) for env in job(3)]
        self.assert_intact([lab.finish(rank) for rank in ranks], 3)
        self.assertGreater(lab.counters("p1")["to_hosts"], 1000)


if __name__ == "__main__":
    main()
