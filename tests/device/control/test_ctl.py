"""Runs `mrc ctl`, `mrc top` and `mrc metrics` against other processes, on loopback and in labs."""

import fcntl
import json
import os
import pty
import random
import shutil
import signal
import struct
import subprocess
import tempfile
import termios
import threading
import unittest
import urllib.error
import urllib.request
from pathlib import Path

from labs import LIMIT_S, Lab, eventually, namespaces_are_allowed

MRC = os.environ["MRC"]


class Stream:
    """A transfer that moves bytes only when it is told to."""

    def __init__(self, test, receiver, start_sender):
        self.test, self.receiver = test, receiver
        self.random = random.Random(1)
        port = receiver.stderr.readline().split()[-1].rpartition(":")[2]
        self.sender = start_sender(port)
        self.move()

    def move(self, size=400_000):
        text = self.random.randbytes(size // 2).hex()
        feeder = threading.Thread(target=lambda: (self.sender.stdin.write(text), self.sender.stdin.flush()))
        feeder.start()
        self.test.assertTrue(self.receiver.stdout.read(size) == text)
        feeder.join()
        return True

    def finish(self):
        for process in (self.sender, self.receiver):
            errors = process.communicate(timeout=LIMIT_S)[1]
            self.test.assertEqual(process.returncode, 0, errors)


def planes_of(host):
    """Addresses of this test alone, on which the standard port is free."""
    return ",".join(f"127.{1 + plane + os.getpid() // 256 % 100 * 2}.{os.getpid() % 256}.{host}"
                    for plane in (0, 1))


class OnLoopback(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="mrc-ctl-"))
        self.addCleanup(shutil.rmtree, self.folder)
        # Too long a path for a socket's address.
        self.env = {"MRC_STATE_DIR": str(self.folder / ("state" * 20)), "MRC_PLANES": planes_of(1)}

    def start(self, *words, program=MRC):
        process = subprocess.Popen([program, *words], env=self.env, text=True, stdin=subprocess.PIPE,
                                   stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def mrc(self, line, status=0):
        process = self.start(*line.split())
        output, errors = process.communicate(timeout=LIMIT_S)
        self.assertEqual(process.returncode, status, output + errors)
        return output if status == 0 else errors

    def json(self, line):
        return json.loads(self.mrc(line + " --json"))

    def shown(self):
        return self.json("ctl show")["devices"][0]

    def stream(self, program=MRC):
        receiver = self.start("recv", "-", "--listen", "127.0.0.1:0", "--planes", planes_of(2))
        return Stream(self, receiver,
                      lambda port: self.start("send", "-", "--to", f"127.0.0.1:{port}", program=program))

    def sender(self):
        return self.json("top --interval 10ms")["processes"][0]


class Settings(OnLoopback):
    def test_profiles_are_made_shown_and_deleted(self):
        self.mrc("ctl format 1 --mode udp --widths 16")
        self.mrc("ctl ev 2 --format 1 --evs p0/61001,p1/61002 --events bad")
        self.mrc("ctl ev 3 --format 1 --count 2 --field 16:0xf000:1:1:0xff")
        self.mrc("ctl cc 4 --set base_rtt=200us,max_cwnd=1MiB,gamma=0.5")
        self.mrc("ctl ev 2 --replace p0/61001=p0/61003")
        self.mrc("ctl deny p1/61002 --profile 2")
        for profile, evs in (2, {"p0/61003": "good", "p1/61002": "denied"}), (3, {"p0/61441": "good",
                                                                                  "p1/61441": "good"}):
            listed = self.json(f"ctl ev {profile}")["devices"][0]["evs"]
            self.assertEqual({ev["ev"]: ev["state"] for ev in listed}, evs)
        config = self.shown()["cc_profiles"][0]["config"]
        self.assertEqual((config["base_rtt"], config["max_cwnd"], config["gamma"]), (200_000, 1 << 20, 0.5))
        self.assertIn("EV profile 2 is online", self.mrc("ctl format 1 --state offline", 1))
        self.mrc("ctl ev 3 --state offline")
        self.mrc("ctl ev 3 --state init")
        self.assertEqual([profile["id"] for profile in self.shown()["ev_profiles"]], [0, 2])
        self.mrc('ctl drain p1 --reason "câble\\')
        self.assertEqual(self.shown()["drains"], [{"where": "p1", "by": "operator", "reason": '"câble\\'}])
        self.mrc("ctl reset")
        self.assertEqual(self.shown()["cc_profiles"], [])

    def test_bad_input_is_refused_and_changes_nothing(self):
        self.mrc("ctl deny p0")
        before = self.shown()
        for line, cause in {"deny p1": "every port", "drain p1": "no port", "deny p2": "p0 to p1",
                            "deny p0/x": "not an EV", "deny p0.spine1": "drained", "ev 7": "does not exist",
                            "drain p0.spine1": "--fabric", "cc 1": "configuration", "cc 1 --set x=1": "eta",
                            "format 1 --mode udp --widths 17": "17 bits", "ev 1 --field 16": "WIDTH",
                            "dscp": "--trimmed", "probe nic3": "--fabric", "allow p0 p9": "p9"}.items():
            self.assertIn(cause, self.mrc("ctl " + line, 2))
        self.assertEqual(self.shown(), before)
        self.mrc("ctl deny p1 --force")

    def test_a_drained_port_is_not_put_back_in_use_unasked(self):
        self.mrc("ctl drain p1")
        self.assertIn("p1, which is drained", self.mrc("ctl deny p0", 2))
        self.mrc("ctl deny p0 --force")

    def test_a_closed_port_is_shown_and_allowed_by_the_first_address_alone(self):
        self.mrc("ctl deny p1")
        self.env["MRC_PLANES"] = planes_of(1).split(",")[0]
        self.assertEqual([port["state"] for port in self.shown()["ports"]], ["enabled", "disabled"])
        self.mrc("ctl allow p1")
        self.assertEqual([port["state"] for port in self.shown()["ports"]], ["enabled"])

    def test_a_later_format_is_refused_and_kept(self):
        self.mrc("ctl reset")
        file = Path(self.shown()["folder"]) / "state.toml"
        file.write_text("format = 2\n")
        self.assertIn("has format 2", self.mrc("ctl deny p0", 1))
        self.assertEqual(file.read_text(), "format = 2\n")

    def test_the_state_is_in_the_home_unless_there_is_none(self):
        self.env = {"HOME": str(self.folder / "absent")}
        self.assertIn("MRC_STATE_DIR", self.mrc("ctl reset", 1))
        self.env = {"HOME": str(self.folder)}
        self.mrc("ctl reset")
        self.assertEqual(len(list(self.folder.glob(".local/state/softmrc/*/127.0.0.1/state.toml"))), 1)


class LiveTraffic(OnLoopback):
    def test_ports_and_evs_are_denied_in_another_process(self):
        stream = self.stream()
        ev = self.json("ctl ev 0")["devices"][0]["evs"][0]["ev"]
        self.assertEqual(self.json(f"ctl deny p1 {ev}")["processes"], 1)
        before = self.sender()["planes"]
        self.assertEqual((before[0]["evs"]["denied"], before[1]["closed"]), (1, True))
        stream.move()
        self.assertEqual(self.sender()["planes"][1]["sent_bytes"], before[1]["sent_bytes"])
        self.mrc("ctl allow p1")
        eventually(lambda: stream.move() and
                   self.sender()["planes"][1]["sent_bytes"] > before[1]["sent_bytes"])
        stream.finish()

    def test_probes_and_port_status_reach_a_running_process(self):
        stream = self.stream()
        peer = planes_of(2).split(",")[0]
        self.assertEqual(self.json(f"ctl probe {peer} --timeout 30s")["answered"], 8)
        self.assertEqual(self.json(f"ctl port-status {peer} --up p0 --timeout 30s")["answered"], 1)
        stream.finish()
        self.assertIn("only while a process", self.mrc(f"ctl probe {peer} --timeout 10ms", 1))

    def test_moving_data_leaves_nothing_in_the_home(self):
        self.env = {"HOME": str(self.folder), "MRC_PLANES": planes_of(1)}
        stream = self.stream()
        self.assertEqual(len(self.shown()["processes"]), 1)
        stream.finish()
        self.assertEqual(list(self.folder.glob(".local/state/*")), [])

    def test_a_command_for_the_idle_default_device_names_one_in_use(self):
        self.stream()
        del self.env["MRC_PLANES"]
        self.assertIn(planes_of(1).split(",")[0], self.start("ctl", "show").communicate()[1])

    def test_a_stopped_process_holds_up_nobody_and_follows_when_it_runs(self):
        stream = self.stream()
        stream.sender.send_signal(signal.SIGSTOP)
        os.waitpid(stream.sender.pid, os.WUNTRACED)
        self.assertIn("does not answer", self.mrc("ctl deny p1", 1))
        # Waiting out each look would pass the limit.
        reports = self.mrc("top --json --interval 10ms --count 12").splitlines()
        self.assertEqual(json.loads(reports[-1])["silent"], [stream.sender.pid])
        stream.sender.send_signal(signal.SIGCONT)
        self.assertTrue(self.sender()["planes"][1]["closed"])

    def test_a_killed_process_is_forgotten(self):
        stream = self.stream()
        stream.sender.kill()
        stream.sender.wait()
        shown = self.shown()
        self.assertEqual(shown["processes"], [])
        self.assertEqual(list(Path(shown["folder"], "processes").iterdir()), [])


class MemoryLab(unittest.TestCase):
    link = "memory"
    listen = to = "127.0.0.1"

    def setUp(self):
        self.lab = Lab(self).up("--link", self.link)

    def stream(self):
        receiver = self.lab.start("exec", "nic3", "--", "mrc", "recv", "-", "--listen", f"{self.listen}:0")
        return Stream(self, receiver, lambda port: self.lab.start(
            "exec", "nic0", "--", "mrc", "send", "-", "--to", f"{self.to}:{port}"))

    def ctl(self, line, nic=None):
        """For one host from within it, or for all from outside."""
        if nic:
            return json.loads(self.lab.run("exec", nic, "--", "mrc", "ctl", *line.split(), "--json"))
        command = [MRC, "ctl", *line.split(), "--lab", self.lab.name, "--json"]
        return json.loads(subprocess.check_output(command))

    def settled(self, where):
        counts = [-1, self.lab.counters()["forwarded"]]
        eventually(lambda: counts.append(self.lab.counters()["forwarded"]) or len(set(counts[-3:])) == 1)
        return self.lab.counters(where)["forwarded"]

    def test_a_drained_spine_carries_nothing(self):
        """On plane 1, since the rendezvous is ordinary IP on plane 0."""
        stream = self.stream()
        eventually(lambda: self.lab.counters("p1.spine1")["forwarded"] > 0 or not stream.move())
        self.assertEqual(self.ctl("drain p1.spine1 --reason upgrade")["processes"], 2)
        stream.move()  # pushes out what was queued
        before = self.settled("p1.spine1")
        stream.move()
        stream.finish()
        later = self.stream()
        self.assertEqual(self.lab.counters("p1.spine1")["forwarded"], before)

        for nic in "nic0", "nic3":
            self.ctl("undrain p1.spine1", nic)
        self.assertEqual([len(device["drains"]) for device in self.ctl("show")["devices"]], [0, 1, 1, 0])
        eventually(lambda: later.move() and self.lab.counters("p1.spine1")["forwarded"] > before)
        later.finish()

    def test_events_and_probes_name_a_dead_spine(self):
        stream = self.stream()
        log = self.lab.folder / "events.jsonl"
        wanted = ("nic0", "nic3", "assumed_bad", ["p1.leaf0", "p1.spine0", "p1.leaf1", "nic3.p1"])

        def logged():
            events = [json.loads(line) for line in log.read_text().split("\n")[:-1]]
            return [(event["from"], event["to"], event["state"], event["path"]) for event in events]

        with subprocess.Popen([MRC, "ctl", "events", "--lab", self.lab.name, "--log", log, "--for", "60s"],
                              stderr=subprocess.PIPE) as watcher:
            self.addCleanup(watcher.kill)
            watcher.stderr.readline()
            self.lab.run("fault", "p1.spine0", "silent")
            eventually(lambda: stream.move() and wanted in logged())
            watcher.send_signal(signal.SIGINT)
        self.assertEqual(watcher.returncode, 0)

        self.lab.run("heal", "all")
        probes = self.ctl("probe nic3 --timeout 30s", "nic1")["requests"]
        self.assertEqual([probe["path"][1] for probe in probes if probe["rtt_ns"]],
                         ["p0.spine0", "p0.spine1", "p1.spine0", "p1.spine1"])

    def test_the_state_goes_with_the_lab(self):
        self.ctl("deny p0", "nic1")
        folder = Path(self.ctl("show", "nic1")["devices"][0]["folder"])
        self.assertTrue((folder / "state.toml").exists())
        self.lab.run("down")
        self.assertFalse(folder.parent.exists())


@unittest.skipUnless(namespaces_are_allowed(), "no namespaces here")
class VethLab(MemoryLab):
    link = "veth"
    listen = to = "nic3"
    test_events_and_probes_name_a_dead_spine = None


class Watching(OnLoopback):
    def test_top_gives_the_rate_on_each_plane(self):
        stream = self.stream()
        del self.env["MRC_PLANES"]
        top = self.start("top", "--json", "--count", "0", "--interval", "50ms")
        reports = [json.loads(top.stdout.readline())["processes"]]
        self.assertEqual([process["pid"] for process in reports[0]], [stream.sender.pid, stream.receiver.pid])

        def received(report):
            return sum(plane["received_bytes"] for plane in report[1]["planes"])

        stream.move()
        while received(reports[-1]) < 800_000:
            reports.append(json.loads(top.stdout.readline())["processes"])
        by_rates = sum(plane["receive_gbps"] / 8 * (now[1]["monotonic_ns"] - before[1]["monotonic_ns"])
                       for before, now in zip(reports, reports[1:]) for plane in now[1]["planes"])
        self.assertAlmostEqual(by_rates, received(reports[-1]) - received(reports[0]), delta=1)
        self.assertGreater(reports[-1][0]["mean_rtt_ns"], 0)
        self.assertRegex(self.mrc("top --interval 10ms"),
                         rf"mrc {stream.sender.pid} on .*: 1 QP, RTT .*window")

    def test_top_marks_what_a_small_terminal_has_no_room_for(self):
        self.stream()
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 5, 25, 0, 0))
        with subprocess.Popen([MRC, "top"], env=self.env, stdout=theirs, stderr=theirs) as top:
            self.addCleanup(top.kill)
            os.close(theirs)
            frame = ""
            while "\x1b[J" not in frame:
                frame += os.read(ours, 1).decode()
            top.terminate()
        self.assertEqual(top.returncode, 0)
        self.assertTrue(frame.startswith("\x1b[H"))
        lines = frame.split("\x1b[K\r\n")
        self.assertEqual([lines[1], *lines[3:]], ["plane  state  send  >", "(4 more lines)", "\x1b[J"])

    def scrape(self):
        odd_name = self.folder / 'a"b\\c\n'
        odd_name.symlink_to(MRC)
        self.stream(odd_name)
        self.mrc("ctl drain p1")
        self.before = self.sender()
        server = self.start("metrics", "--listen", ":0", "--json")
        self.url = json.loads(server.stdout.readline())["url"]
        self.direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with self.direct.open(self.url, timeout=LIMIT_S) as answer:
            return answer.read().decode()

    def test_metrics_are_served_on_loopback(self):
        text = self.scrape()
        self.assertTrue(self.url.startswith("http://127.0.0.1:"))
        sent = [int(line.split()[-1]) for line in text.splitlines() if line.startswith("mrc_sent_bytes")]
        for before, scraped, after in zip(self.before["planes"], sent, self.sender()["planes"], strict=True):
            self.assertTrue(before["sent_bytes"] <= scraped <= after["sent_bytes"])
        self.assertIn('where="p1",author="operator"} 1', text)
        with self.assertRaisesRegex(urllib.error.HTTPError, "404"):
            self.direct.open(self.url + "/other", timeout=LIMIT_S)
        self.assertIn("in use", self.mrc("metrics --listen " + self.url.split("/")[2], 1))

    @unittest.skipUnless(shutil.which("promtool"), "promtool is not installed")
    def test_metrics_pass_promtool(self):
        subprocess.run(["promtool", "check", "metrics"], input=self.scrape(), text=True, check=True)
