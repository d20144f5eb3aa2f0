"""`mrc lab`, used from the outside. MRC names the program."""

import json
import os
import pty
import shutil
import signal
import struct
import subprocess
import sys
import unittest
from pathlib import Path

from labs import FABRIC, LIMIT_S, USER, Lab, eventually, identity, is_alive, main, namespaces_are_allowed

needs_namespaces = unittest.skipUnless(namespaces_are_allowed(), "user namespaces are forbidden here")

# One program that is still waited for, one that has left its session, and one that ignores SIGTERM.
LINGERERS = """setsid sleep 600 >/dev/null 2>&1 </dev/null &
               (trap '' TERM; exec sleep 600) >/dev/null 2>&1 &
               echo started; exec sleep 600"""


def needs(program: str) -> None:
    if shutil.which(program, path="/usr/bin:/bin:/usr/sbin:/sbin") is None:
        raise unittest.SkipTest(f"{program} is not installed")


def ping(lab: Lab, host: str, *, answered: bool = True) -> None:
    needs("ping")
    lab.shell("nic0", f"ping -n -c 1 -W {LIMIT_S / 2 if answered else 0.05} {host}", 0 if answered else 1)


def carrier(lab: Lab, nic: str, port: str) -> bool:
    needs("ip")
    return "LOWER_UP" in lab.shell(nic, f"ip link show {port}")


class BadInput(unittest.TestCase):
    def test_commands_say_that_no_lab_runs(self) -> None:
        lab = Lab(self)
        for words in ["status"], ["down"], ["heal", "all"], ["fault", "p0", "down"], ["routes", "nic0"]:
            self.assertRegex(lab.run(*words, status=1), "no lab .*is running")
        self.assertRegex(lab.run("exec", "nic0", "--", "true", status=1), "no lab .*is running")
        self.assertFalse(json.loads(lab.start("status", "--json").communicate()[0])["ok"])

    def test_usage(self) -> None:
        lab = Lab(self)
        self.assertIn("exec", lab.run(status=2))
        self.assertIn("there is no command 'start'", lab.run("start", status=2))
        self.assertIn("name a program", lab.run("exec", "nic0", status=2))
        self.assertIn("a lab's name is", lab.run("status", "--name", "a/b", status=2))
        self.assertIn("--loss is for 'loss'", lab.run("fault", "p0", "down", "--loss", "5%", status=2))
        self.assertIn("--for", lab.run("fault", "p0", "down", "--for", "0s", status=2))

    def test_a_refused_lab_leaves_nothing(self) -> None:
        lab = Lab(self)
        good = lab.write("good.toml", FABRIC)
        os.mkfifo(lab.folder / "pipe")
        for words, message in [
            ([good, "--pcap", "pipe"], "is a pipe"),
            ([lab.write("tiny.toml", FABRIC + "mtu = 512\n"), "--link", "memory"], "1024 or more"),
            (["absent.toml"], "absent.toml"),
            ([lab.write("typo.toml", FABRIC + "upllinks = 2\n")], "typo.toml:6"),
            ([lab.write("hosts.toml", "[fabric]\nnics = 65\nplanes = 1\n")], "up to 64 hosts"),
            ([lab.write("links.toml", "[fabric]\nnics = 33\nplanes = 16\n")], "512 NIC links"),
            ([lab.write("huge.toml", "[fabric]\nnics = 257\n"), "--link", "memory"], "256"),
            ([good, "--link", "wire"], "veth or memory"),
            ([good, "--pcap", good], "would overwrite"),
            ([good, "--link", "memory", "--pcap", "absent/x.pcap"], "absent/x.pcap"),
        ]:
            self.assertIn(message, lab.run("up", *words, status=2))
            self.assertEqual(lab.processes(), [])

    def test_a_running_lab_refuses_and_carries_on(self) -> None:
        lab = Lab(self).up("--link", "memory")
        for words in (["exec", "nic4", "--", "true"], ["fault", "p2", "down"], ["fault", "p0", "dwon"],
                      ["fault", "p0", "loss", "--loss", "101%"], ["fault", "nic0", "reboot"],
                      ["fault", "p0", "flap", "--period", "1s", "--down-for", "2s"],
                      ["fault", "p0", "slow", "--rate", "1kb/s"], ["heal", "p0.spine9"], ["status", "leaf0"]):
            lab.run(*words, status=2)
        self.assertIn("already running", lab.run("up", "lab.toml", status=1))
        self.assertEqual(lab.json("status")["faults"], [])

    @needs_namespaces
    def test_forbidden_namespaces_are_explained_and_memory_links_need_none(self) -> None:
        lab = Lab(self)
        lab.write("lab.toml", FABRIC)
        # The limit is lowered only within a user namespace of the test's own.
        script = """echo 0 >/proc/sys/user/max_user_namespaces; "$0" lab up lab.toml; echo status $?
                    "$0" lab up lab.toml --link memory >/dev/null && "$0" lab exec nic1 -- printenv MRC_HOST
                    "$0" lab down"""
        done = subprocess.run(["unshare", "--map-root-user", "sh", "-c", script, lab.mrc], cwd=lab.folder,
                              env=lab.env, capture_output=True, text=True, timeout=LIMIT_S, **identity(USER))
        self.assertRegex(done.stderr, "user.max_user_namespaces.*--link memory")
        self.assertIn("status 1\nnic1\n", done.stdout)


class Memory(unittest.TestCase):
    """What holds for both kinds of link."""

    link = "memory"
    meeting_place = "127.0.0.1:0"

    def up(self, *options: str, scenario: str = FABRIC) -> Lab:
        return Lab(self).up("--link", self.link, *options, scenario=scenario)

    def test_exec_passes_on_words_streams_and_status(self) -> None:
        lab = self.up()
        words = ["[a,b]", "", "--json", "--", "$HOME x", "--help"]
        self.assertEqual(lab.run("exec", "nic1", "--", "printf", "%s\n", *words).splitlines(), words)
        self.assertEqual(lab.finish(lab.start("exec", "nic1", "--", "cat"), text="through"), "through")
        self.assertEqual(lab.shell("nic1", "pwd").strip(), str(lab.folder.resolve()))
        self.assertEqual(lab.shell("nic1", "echo why >&2; exit 42", 42), "why\n")
        lab.shell("nic1", "kill -USR1 $$", -signal.SIGUSR1)
        lab.shell("nic1", "kill -PIPE $$", -signal.SIGPIPE)
        self.assertIn("absent: no such program", lab.run("exec", "nic1", "--", "absent", status=127))
        lab.run("exec", "nic1", "--", "./lab.toml", status=126)

    def test_exec_configures_the_program(self) -> None:
        lab = self.up()
        self.assertEqual(lab.shell("nic2", "cat $MRC_ROUTES"), lab.run("routes", "nic2"))
        self.assertIn("nic2", lab.run("routes", "nic2"))
        tokens = [each.shell(nic, "printenv MRC_TOKEN") for each, nic in
                  [(lab, "nic0"), (lab, "nic1"), (self.up(), "nic0")]]
        self.assertTrue(tokens[0] == tokens[1] != tokens[2])
        own = lab.run("exec", "nic0", "--", "printenv", "MRC_TOKEN", env={"MRC_TOKEN": "mine"})
        self.assertEqual(own, "mine\n")

    def test_signals_reach_the_program(self) -> None:
        lab = self.up()
        program = lab.background("nic0", "trap 'kill -9 $!; exit 7' TERM; sleep 600 >&- 2>&- & echo; wait")
        program.terminate()
        lab.finish(program, 7)
        lab.background("nic0", "echo; exec sleep 600").kill()
        eventually(lambda: lab.processes() == [lab.pid])

    def test_the_program_has_the_terminal(self) -> None:
        lab = self.up()
        near, far = pty.openpty()
        self.addCleanup(os.close, near)
        script = "trap 'exit 9' INT; : </dev/tty && echo ready; while :; do sleep 0.05; done"
        with subprocess.Popen(["setsid", "--ctty", lab.mrc, "lab", "exec", "nic0", "--", "sh", "-c", script],
                              stdin=far, stdout=far, env=lab.env, cwd=lab.folder, **identity(USER)) as job:
            os.close(far)
            self.assertIn(b"ready", os.read(near, 100))
            os.write(near, b"\x03")
            self.assertEqual(job.wait(LIMIT_S), 9)

    def test_the_end_of_a_program_does_not_hang_up_on_a_job_with_a_stopped_process(self) -> None:
        lab = self.up()
        script = """sleep 600 >&- 2>&- & trap "kill -9 $!" EXIT; trap 'exit 1' HUP; kill -STOP $!
                    "$0" lab exec nic0 -- sleep 0.1; cut -d ' ' -f 3 /proc/$!/stat"""
        job = subprocess.run(["sh", "-c", script, lab.mrc], env=lab.env, cwd=lab.folder, capture_output=True,
                             start_new_session=True, timeout=LIMIT_S, **identity(USER))
        self.assertEqual((job.returncode, job.stdout), (0, b"T\n"))

    def test_a_stream_survives_faults_which_are_counted(self) -> None:
        lab = self.up(scenario=FABRIC + "[[fault]]\nwhere = 'p0.spine1'\nkind = 'silent'\n")
        lab.run("fault", "p1.leaf0-spine0", "loss", "--loss", "20%")
        self.assertEqual(len(lab.transfer(self.meeting_place)["planes"]), 2)
        status = lab.json("status")
        self.assertEqual([fault["kind"] for fault in status["faults"]], ["silent", "loss"])
        self.assertEqual(sum(part["forwarded"] for part in status["parts"]), status["counters"]["forwarded"])
        self.assertGreater(lab.counters("nic3")["to_hosts_bytes"], 3_000_000)
        self.assertEqual(status["counters"]["drops"]["no_route"], 0)
        for where, loses in ("p0.spine1", True), ("p1.spine0", True), ("p0.spine0", False):
            self.assertEqual(lab.counters(where)["drops"]["lost"] > 0, loses, where)

    def test_an_export_runs_from_its_own_files(self) -> None:
        lab = Lab(self)
        subprocess.run([lab.mrc, "plan", "export", lab.write("lab.toml", FABRIC), "--out", "plan"],
                       cwd=lab.folder, check=True, capture_output=True, **identity(USER))
        (lab.folder / "plan/linux/p0.spine1.batch").write_text("")
        routes = lab.folder / "plan/nodes/nic1.toml"
        routes.write_text(routes.read_text().replace("no_trim = 0", "no_trim = 5"))
        lab.up_from("plan", "--link", self.link).transfer(self.meeting_place)
        self.assertIn("no_trim = 5", lab.run("routes", "nic1"))
        for where, drops in ("p0.spine1", True), ("p0.spine0", False), ("p1", False):
            self.assertEqual(lab.counters(where)["drops"]["no_route"] > 0, drops, where)

    def test_faults_are_listed_until_they_end(self) -> None:
        lab = self.up()
        for words in (["p0.spine0", "reboot", "--for", "1h"], ["p0.leaf1", "slow", "--rate", "25Mb/s"],
                      ["p1", "flap", "--period", "1s", "--down-for", "100ms"], ["nic1", "silent"]):
            lab.run("fault", *words)
        self.assertIn("p0.leaf1 slow", lab.run("status"))
        self.assertEqual(lab.json("heal", "p1.leaf0")["healed"], [])
        self.assertEqual([fault["kind"] for fault in lab.json("heal", "p0")["healed"]], ["reboot", "slow"])
        self.assertEqual(lab.json("heal", "all")["faults"], [])
        lab.run("fault", "p0", "down", "--for", "20ms")
        eventually(lambda: not lab.json("status")["faults"])

    def test_capture_stops_at_its_limit(self) -> None:
        lab = self.up("--pcap", "lab.pcap", "--pcap-limit", "50")
        lab.transfer(self.meeting_place)
        self.assertEqual(lab.json("down")["capture"]["frames"], 50)
        rest, frames = (lab.folder / "lab.pcap").read_bytes()[24:], 0
        while rest:
            rest, frames = rest[16 + struct.unpack_from("<I", rest, 8)[0]:], frames + 1
        self.assertEqual(frames, 50)

    def assert_no_trace(self, lab: Lab, mounts: str) -> None:
        self.assertEqual(lab.processes(), [])
        self.assertNotIn(lab.name + "\n", Path("/proc/net/unix").read_text())
        self.assertEqual(Path("/proc/self/mounts").read_text(), mounts)
        self.assertLessEqual({path.name for path in lab.folder.iterdir()}, {"lab.toml", "mrc"})

    def test_down_ends_everything(self) -> None:
        mounts = Path("/proc/self/mounts").read_text()
        lab = self.up()
        self.assertEqual(lab.processes(), [lab.pid])
        lab.shell("nic1", "setsid sleep 600 >/dev/null 2>&1 &")
        program = lab.background("nic0", LINGERERS)
        lab.run("down")
        self.assertFalse(is_alive(lab.pid))
        self.assertIn("the lab went down", lab.finish(program, -signal.SIGTERM))
        self.assert_no_trace(lab, mounts)

    def test_a_crash_ends_everything(self) -> None:
        mounts = Path("/proc/self/mounts").read_text()
        lab = self.up()
        lab.shell("nic1", "setsid sleep 600 >/dev/null 2>&1 &")
        program = lab.background("nic0", LINGERERS)
        lab.crash()
        self.assertIn("the lab went down", program.communicate(timeout=LIMIT_S)[1])
        eventually(lambda: not lab.processes() and not is_alive(lab.pid))
        self.assert_no_trace(lab, mounts)
        lab.up("--link", self.link)

    def test_a_lab_in_the_foreground_ends_with_its_command(self) -> None:
        lab = Lab(self)
        for number, status in (signal.SIGTERM, 0), (signal.SIGKILL, -signal.SIGKILL), (None, 0):
            command = lab.start("up", lab.write("lab.toml", FABRIC), "--link", self.link, "--foreground",
                                "--json")
            assert command.stdout
            pid = json.loads(command.stdout.readline())["pid"]
            if number is None:
                lab.run("down")
            else:
                command.send_signal(number)
            lab.finish(command, status)
            eventually(lambda: not is_alive(pid))

    def test_two_labs_coexist(self) -> None:
        one, other = self.up(), self.up()
        one.run("fault", "all", "silent", "--name", other.name)
        self.assertEqual([len(lab.json("status")["faults"]) for lab in (one, other)], [0, 1])
        self.assertLessEqual({one.name, other.name}, {lab["name"] for lab in one.json("list")["labs"]})
        one.transfer(self.meeting_place)
        self.assertEqual(other.counters()["from_hosts"], 0)
        other.run("down")
        self.assertIn(one.name, other.run("status", status=1))

    @unittest.skipIf(USER is None, "needs a second user")
    def test_only_the_owner_is_heard(self) -> None:
        # Inside a user namespace, strangers appear as this user does.
        nobody = int(Path("/proc/sys/kernel/overflowuid").read_text())
        lab = Lab(self, nobody).up("--link", self.link)
        script = f"""import socket
with socket.socket(socket.AF_UNIX) as caller:
    caller.connect("\\0softmrc/lab/{nobody}/{lab.name}")
    print(caller.recv(1))"""
        heard = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=LIMIT_S / 6)
        self.assertEqual(heard.stdout, b"b''\n")
        self.assertEqual(lab.shell("nic0", "echo $MRC_HOST"), "nic0\n")


@needs_namespaces
class Veth(Memory):
    link = "veth"
    meeting_place = "nic3"

    def test_hosts_have_names_addresses_and_large_packets(self) -> None:
        lab = self.up()
        addresses = lab.json("status")["hosts"][3]["addresses"]
        self.assertEqual(lab.shell("nic3", "uname -n"), "nic3\n")
        self.assertEqual(lab.shell("nic0", "getent hosts nic3.p1").split()[0], addresses[1])
        for host in "nic3", "nic1", "nic3.p1", "-s 4096 -M do nic2":
            ping(lab, host)
        self.assertEqual(lab.counters("nic3.p1")["from_hosts"], 1)
        self.assertEqual([lab.counters()[key] for key in ("from_hosts", "to_hosts", "dropped")], [8, 8, 0])

    def test_tcp_and_the_udp_link_cross_the_switches(self) -> None:
        lab = self.up()
        server = lab.background("nic3", """exec python3 -uc 'import socket
s = socket.create_server(("", 5000), family=socket.AF_INET6); print()
print(len(s.accept()[0].makefile("rb").read()))'""")
        lab.shell("nic0", """python3 -c 'import socket
socket.create_connection(("nic3", 5000)).sendall(bytes(1000000))'""")
        self.assertEqual(lab.finish(server), "1000000\n")
        planes = lab.transfer("nic3", "--planes", "p0,p1")["planes"]
        self.assertTrue(all(plane["sent_bytes"] > 100_000 for plane in planes), planes)

    def test_down_takes_the_carrier_and_silent_does_not(self) -> None:
        lab = self.up(scenario=FABRIC + "[[fault]]\nwhere = 'nic0.p0'\nkind = 'down'\n")
        self.assertEqual([carrier(lab, "nic0", port) for port in ("p0", "p1")], [False, True])
        self.assertEqual(lab.json("status")["hosts"][0]["carrier"], [False, True])
        lab.transfer("nic3")
        lab.run("heal", "nic0")
        self.assertTrue(carrier(lab, "nic0", "p0"))
        ping(lab, "nic3.p0")
        lab.run("fault", "nic0.p0", "silent")
        self.assertTrue(carrier(lab, "nic0", "p0"))
        ping(lab, "nic3.p0", answered=False)
        lab.run("fault", "p1.leaf1", "flap", "--period", "100ms")
        for expected in False, True, False:
            eventually(lambda: carrier(lab, "nic2", "p1") == expected)

    def test_links_work_as_soon_as_heal_returns(self) -> None:
        lab = self.up(scenario="[fabric]\nnics = 32\nplanes = 8\n")
        needs("ping")
        lab.shell("nic0", "mrc lab fault all down && mrc lab heal all && ping -n -c 1 nic31.p7")

    def test_the_lab_outlives_an_interface_that_a_host_deletes(self) -> None:
        needs("ip")
        lab = self.up()
        lab.shell("nic1", "ip link delete p0")
        lab.run("fault", "p0", "down")
        lab.run("heal", "p0")
        ping(lab, "nic3.p0")

    def test_tcpdump_sees_the_frames_of_mrc(self) -> None:
        needs("tcpdump")
        lab = self.up()
        dump = lab.start("exec", "nic0", "--", "tcpdump", "-nl", "--immediate-mode", "-c", "3", "-Q", "out",
                         "-i", "p1", "ip6 proto 41")
        assert dump.stderr
        self.assertTrue(any("listening on" in line for line in dump.stderr))
        lab.transfer("nic3")
        self.assertEqual(lab.finish(dump).count(".4971: UDP"), 3)

    def test_a_host_can_command_its_lab(self) -> None:
        lab = self.up()
        lab.shell("nic0", "mrc lab fault p1 silent")
        self.assertEqual(len(lab.json("status")["faults"]), 1)
        self.assertIn("from outside", lab.shell("nic0", "mrc lab exec nic1 -- true", 1))


if __name__ == "__main__":
    main()
