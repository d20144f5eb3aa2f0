"""How bench/run.py turns runs into verdicts, with made-up contenders."""

import tempfile
import unittest
from pathlib import Path

import simulator
from contenders import Sample, Setup
from namespaces import Failure, Unavailable, require
from report import render
from results import Result, Spread, measure
from targets import BENCHMARKS, OURS, UNITS, Benchmark, Contender, Target


def scripted(*outcomes: float | Exception) -> Contender:
    remaining = iter(outcomes)

    def contender(_: Setup) -> Sample:
        outcome = next(remaining)
        if isinstance(outcome, Exception):
            raise outcome
        return Sample({"gbps": outcome}, burst=15)
    return contender


class Verdicts(unittest.TestCase):
    def race(self, ours: Contender, peer: Contender, *targets: Target) -> Result:
        self.turns: list[str] = []
        benchmark = Benchmark("race", "work", ["gbps"], {OURS: ours, "peer": peer}, targets)
        return measure(benchmark, Setup(Path(), 1, 1), 3, self.turns.append)

    def test_contenders_take_turns_and_medians_are_compared(self) -> None:
        result = self.race(scripted(9, 1, 8), scripted(4, 40, 2), Target("gbps", ">=", 2, "peer"),
                           Target("gbps", ">=", 2.1, "peer"), Target("gbps", "<=", 8),
                           Target("gbps", "<=", 7))
        self.assertEqual([OURS in turn for turn in self.turns], [True, False] * 3)
        self.assertEqual(result.contenders[OURS].figures["gbps"], Spread(8, 1, 9))
        self.assertEqual([(verdict.holds, verdict.ratio) for verdict in result.verdicts],
                         [(True, 2), (False, 2), (True, None), (False, None)])
        self.assertTrue(result.is_bad())
        self.assertIn("8 (1 to 9) Gb/s; burst 15", render(result))
        self.assertIn(">= 2.1 x peer in Gb/s: missed at 2.00 x", render(result))

    def test_an_aim_may_be_missed(self) -> None:
        result = self.race(scripted(1, 1, 1), scripted(2, 2, 2), Target("gbps", ">=", 1, "peer", aim=True))
        self.assertEqual((result.verdicts[0].holds, result.is_bad()), (False, False))

    def test_a_missing_peer_is_skipped_with_its_package(self) -> None:
        with self.assertRaises(Unavailable) as missing:
            require("no-such-program", "its-package")
        result = self.race(scripted(1, 1, 1), scripted(missing.exception), Target("gbps", ">=", 1, "peer"))
        self.assertEqual((result.verdicts[0].holds, result.is_bad()), (None, False))
        self.assertRegex(render(result), "skipped: .*its-package")

    def test_one_failed_run_is_not_hidden_by_good_ones(self) -> None:
        result = self.race(scripted(5, Failure("broke")), scripted(1, 1, 1), Target("gbps", ">=", 1))
        self.assertEqual((result.contenders[OURS].failed, result.is_bad()), ("broke", True))

    def test_htsims_cases_are_skipped_unless_they_were_named(self) -> None:
        benchmark = next(each for each in BENCHMARKS if each.name == "sim-perm1024")
        result = measure(benchmark, Setup(Path(), 1, 1), 1, lambda _: None)
        self.assertFalse(result.is_bad())
        self.assertRegex(render(result), "(?s)skipped: .*--cases.*skipped: .*--htsim")
        misplaced = Setup(Path(), 1, 1, cases=Path("absent"))
        self.assertTrue(measure(benchmark, misplaced, 1, lambda _: None).is_bad())

    def test_the_physical_bound_is_hand_arithmetic(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "topology.topo").write_text("Downlink_speed_Gbps 8\nRadix_Down 2\n"
                                                     "Downlink_Latency_ns 1000\nDownlink_Latency_ns 500\n")
            Path(folder, "traffic.cm").write_text("1->0 start 0 size 838\n2->0 start 0 size 4676\n")
            figures = simulator.bound(Setup(Path(), 1, 1, cases=Path(folder)), ".").figures
        # 1 us and 5 us of frames, and round trips of 4 us and 6 us.
        self.assertEqual(figures, {"fct_mean_us": 8, "fct_max_us": 11, "finish_us": 10})

    def test_targets_name_what_is_measured(self) -> None:
        for benchmark in BENCHMARKS:
            self.assertLessEqual(set(benchmark.figures), UNITS.keys())
            for target in benchmark.targets:
                self.assertIn(target.figure, benchmark.figures)
                self.assertIn(target.peer or OURS, benchmark.contenders)
