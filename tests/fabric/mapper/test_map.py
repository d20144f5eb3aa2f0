"""`mrc map` on the real frames of a lab."""

import json
import os
import signal
import subprocess
import time
import unittest

from labs import LIMIT_S, Lab, eventually, identity, main, namespaces_are_allowed

FABRIC = "[fabric]\nnics = 4\nplanes = 2\nnics_per_leaf = 2\nlink_rate = '100Mb/s'\n"
QUICK = ["--budget", "1%", "--timeout", "300ms"]


def start_map(lab, *words):
    process = subprocess.Popen([lab.mrc, "map", "--json", *words], cwd=lab.folder, env=lab.env, text=True,
                               stdout=subprocess.PIPE, stderr=subprocess.PIPE, **identity(lab.user))
    lab.test.addCleanup(process.__exit__, None, None, None)
    lab.test.addCleanup(process.kill)
    return process


def result_of(lab, process, status):
    output, errors = process.communicate(timeout=LIMIT_S)
    lab.test.assertEqual(process.returncode, status, output + errors)
    return json.loads(output)


def names(result):
    return {suspect["where"]: suspect for suspect in result["suspects"]}


def await_line(process, text):
    assert any(text in line for line in iter(process.stderr.readline, "")), f"it never said {text!r}"


class BadInput(unittest.TestCase):
    def test_is_refused_with_its_cause(self):
        lab = Lab(self)
        for words, status, cause in [([], 1, "no lab"),
                                     (["--budget", "50%"], 2, "--budget"),
                                     (["--timeout", "1ms"], 2, "20ms"),
                                     (["--interval", "1s"], 2, "--watch"),
                                     (["--routes", "nic0.toml"], 2, "--fabric"),
                                     (["--routes", "nic0.toml", "--fabric", "lab.toml"], 2, "nic0.toml"),
                                     (["--routes", "nic0.toml", "--name", "x"], 2, "not both")]:
            self.assertIn(cause, result_of(lab, start_map(lab, *words), status)["error"])


class Memory(unittest.TestCase):
    def test_a_check_passes_a_sound_fabric_and_fails_a_faulty_one(self):
        lab = Lab(self).up("--link", "memory", scenario=FABRIC)
        check = start_map(lab, *QUICK)
        # Switches that a busy machine holds up for longer than the timeout have no fault.
        await_line(check, "probing")
        os.kill(lab.pid, signal.SIGSTOP)
        time.sleep(0.5)
        os.kill(lab.pid, signal.SIGCONT)
        sound = result_of(lab, check, 0)
        self.assertEqual((sound["suspects"], sound["mapper"]["links_covered"]), ([], 16))
        brief = start_map(lab, "--duration", "20ms", "--timeout", "20ms")
        self.assertIn("too short", result_of(lab, brief, 1)["error"])

        lab.run("fault", "p0.spine1", "silent")
        lab.run("fault", "nic2.p1", "loss", "--loss", "20%")
        faulty = result_of(lab, start_map(lab, *QUICK), 1)
        self.assertEqual(set(names(faulty)), {"p0.spine1", "nic2.p1"})
        self.assertTrue(names(faulty)["p0.spine1"]["dead"])
        self.assertAlmostEqual(names(faulty)["nic2.p1"]["loss"], 0.2, delta=0.1)
        self.assertEqual(faulty["denied"], [])

    def test_a_check_fails_if_one_leaf_is_swamped(self):
        lab = Lab(self).up("--link", "memory", scenario=FABRIC)
        lab.run("fault", "nic2.p1", "slow", "--rate", "100kb/s")
        self.assertEqual(result_of(lab, start_map(lab, "--duration", "400ms", *QUICK), 1)["suspects"], [])

    def test_a_watch_ends_with_its_lab(self):
        lab = Lab(self).up("--link", "memory", scenario=FABRIC)
        watch = start_map(lab, "--watch", "--no-deny")
        await_line(watch, "watching")
        lab.run("down")
        self.assertIn("went down", result_of(lab, watch, 1)["error"])


@unittest.skipUnless(namespaces_are_allowed(), "user namespaces are forbidden here")
class Veth(unittest.TestCase):
    def test_a_watch_keeps_a_running_transfer_off_a_lossy_link_until_its_repair(self):
        lab = Lab(self).up(scenario=FABRIC)
        receiver = lab.start("exec", "nic3", "--", "sh", "-c", "mrc recv - --listen nic3 >/dev/null")
        receiver.stderr.readline()
        # A low rate, which leaves the machine time for other tests.
        lab.start("exec", "nic0", "--", "sh", "-c",
                  "while head -c 200000 /dev/zero; do sleep 0.05; done | mrc send - --to nic3")
        watch = start_map(lab, "--watch", "--hold", "100ms", "--duration", f"{LIMIT_S}s", *QUICK)

        def large_frames_sent(plane):
            """Probes and acknowledgements are under 200 bytes."""
            script = f"cd /sys/class/net/{plane}/statistics; cat tx_packets tx_bytes"
            packets, size = map(int, lab.shell("nic0", script).split())
            return (size - 134 * packets) // 4000

        def sends_on(plane, count):
            start = large_frames_sent(plane)
            eventually(lambda: large_frames_sent(plane) >= start + count)

        def keeps_off_p1():
            before = large_frames_sent("p1")
            sends_on("p0", 200)
            return large_frames_sent("p1") - before <= 2

        sends_on("p1", 20)
        lab.run("fault", "nic3.p1", "loss", "--loss", "15%")
        await_line(watch, "denied nic3.p1")
        eventually(keeps_off_p1)

        lab.run("heal", "all")
        await_line(watch, "lifted nic3.p1")
        sends_on("p1", 20)
        watch.send_signal(signal.SIGINT)
        result = result_of(lab, watch, 0)
        self.assertEqual((result["suspects"], result["denied"]), ([], []))

    def deny_dead(self, *places):
        lab = Lab(self).up(scenario=FABRIC)
        for where in places:
            lab.run("fault", where, "down")
        # A busy machine may leave so short a check too few rounds.
        brief = ["--deny", "--duration", "100ms", *QUICK]
        eventually(lambda: set(result_of(lab, start_map(lab, *brief), 1)["denied"]) == set(places))
        return lab

    def test_a_check_denies_a_dead_link(self):
        self.assertIn("nic3.p0", self.deny_dead("nic3.p0").shell("nic0", "mrc ctl show"))

    def test_one_agent_names_and_lifts_only_what_it_can_see(self):
        lab = self.deny_dead("nic3.p0", "p1.leaf0-spine1")
        lab.run("heal", "p1")
        lab.run("fault", "p0.leaf0-spine0", "silent")
        agent = lab.start("exec", "nic1", "--", "mrc", "map", "--deny", "--json", *QUICK)
        result = result_of(lab, agent, 1)
        self.assertEqual(list(names(result)), ["p0.leaf0-spine0"])
        self.assertEqual(result["denied"], ["nic3.p0", "p0.leaf0-spine0"])
        self.assertEqual(result["mapper"]["links_covered"], 6)


if __name__ == "__main__":
    main()
