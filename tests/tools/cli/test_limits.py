"""Inputs past the limits of docs/reference/limits.md, and files as editors and spreadsheets save them."""

import functools
import os
import subprocess

from commands import CommandTest, strict_json

CAP = ("prlimit", f"--as={300 << 20}")
FABRIC = "[fabric]\nnics = 16\nnics_per_leaf = 4\n"
SCENARIO = FABRIC + '[[traffic]]\npattern = "pair"\nfrom = "0-1"\nto = 9\nsize = "1.5KB"\nstart = "1us"\n'
MATRIX = "Nodes 16\n0->8 start 0.5 size 1000\n"
TIER = "Tier {}\nDownlink_speed_Gbps 100\nRadix_Down 4\nDownlink_Latency_ns 1000\n"
TOPO = "Nodes 16\nTiers 2\n" + TIER.format(0) + "Radix_Up 4\n" + TIER.format(1)


@functools.cache
def cap():
    """A sanitizer cannot start in a small address space."""
    starts = subprocess.run([*CAP, os.environ["MRC"], "--version"], capture_output=True).returncode == 0
    return CAP if starts else ()


class InputTest(CommandTest):
    def write(self, name, content):
        (self.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def sparse(self, name, size):
        with open(self.folder / name, "wb") as file:
            file.truncate(size)
        return name

    def assert_refused(self, cause, *arguments, under=()):
        with self.subTest(cause, arguments=arguments[:4]):
            outcome = self.start(*arguments, under=(*under, *cap())).finish()
            self.assertLess(len(outcome.stderr), 400)
            self.assert_failed(cause, outcome, status=2)


class Files(InputTest):
    def test_every_reader_refuses_what_is_endless_huge_or_a_folder(self):
        huge = self.sparse("huge", 1 << 36)
        for *command, limit in (("sim", "64 MiB"), ("sim", "--topo", "1 MiB"), ("sim", "--traffic", "1 GiB"),
                                ("plan", "export", "--out", "x", "64 MiB"),
                                ("perf", "--listen", "127.0.0.1:0", "--routes", "64 MiB")):
            self.assert_refused("/dev/zero: is not plain text", *command, "/dev/zero")
            self.assert_refused(f"huge: is larger than the limit of {limit}", *command, huge)
            self.assert_refused("cannot read .: Is a directory", *command, ".")
        self.assert_refused("zeros: is not plain text", "sim", "--traffic", self.sparse("zeros", 900 << 20))
        self.assert_refused("/dev/zero is not a pcap", "decode", "/dev/zero")

    def test_an_endless_pipe_ends_at_the_limit_or_with_the_memory(self):
        endless = ("sh", "-c", 'yes "# more" | "$@"', "sh")
        self.assert_refused("the limit of 1 MiB", "sim", "--topo", "/dev/stdin", under=endless)
        if cap():
            self.assert_refused("/dev/stdin: is too large for the memory that is left; "
                                "the limit is otherwise 1", "sim", "--traffic", "/dev/stdin", under=endless)

    def test_a_folder_of_results_is_read_with_the_same_care(self):
        self.assert_done(self.mrc("sim", self.write("s.toml", SCENARIO), "--out", "run"))
        if "without Chart.js" in self.mrc("report", "run").stderr:
            self.skipTest("this build makes no pages")
        self.assert_refused("which is not HTML", "report", "run", "--out", self.sparse("disk", 1 << 36))
        self.assert_refused("at most 10,000 runs", "report", *["run"] * 10_001)
        for name, cause in (("links.csv", "is not plain text"), ("result.json", "the limit of 256 MiB")):
            self.sparse(f"run/{name}", 1 << 36)
            self.assert_refused(cause, "report", "run")
            (self.folder / "run" / name).unlink()
            os.mkfifo(self.folder / "run" / name)
            self.assert_refused(f"{name}': it is a folder, a pipe or a device", "report", "run")


class Counts(InputTest):
    def test_toml_that_would_crash_or_stall_its_parser(self):
        for cause, text in (
                (":2: a key can have at most 16 parts", "\n" + "a." * 200_000 + "a = 1"),
                (":1: a key can have at most 16 parts", "[" + "'a'." * 200_000 + "a]"),
                (":1: a value can have at most 16 levels", "a = " + "[{a = " * 100_000),
                (":10001: a file can have at most 10000 dotted",
                 "".join(f"a{n}.b = 1\n" for n in range(20_000))),
                ("at most 10000 dotted keys", "[[a]]\n[[a.b]]\n" * 20_000),
                (":101: a file can have at most 100 different", "".join(f"[[a{n}]]\n" for n in range(200))),
                (":1: a file can have at most 4000000 values", "a = [" + "0," * 4_000_000 + "]"),
                ("longer than the limit of 200 bytes", f'duration = "{"0" * 10_000}s"\n{SCENARIO}')):
            self.assert_refused(cause, "sim", self.write("s.toml", text))
        self.assert_refused("at most 16 parts", "sim", "--set", "seed={" + "a." * 50_000 + "a=1}")

    def test_strings_and_comments_count_towards_no_limit(self):
        noise = ".[{" * 20
        for name in (f'"\\"{noise}"', f"'\\{noise}'", f'"""\n"{noise}""""', f"'''{noise}'''"):
            text = f"# it's {noise}\nname = {name}  # {noise}\n{SCENARIO}"
            self.assert_done(self.mrc("sim", self.write("s.toml", text), "--estimate"))
            self.assert_refused("at most 16 parts", "sim", self.write("s.toml", text + "a." * 20))

    def test_counts_and_their_products(self):
        scenario = self.write("s.toml", SCENARIO)
        fault = '[[fault]]\nwhere = "all"\nkind = "loss"\n'
        job = '[[traffic]]\npattern = "all-to-all"\nsize = 1\n'
        self.assert_refused("the limit is 1000 overrides", "sim", scenario, *["--set=seed=1"] * 1001)
        self.assert_refused("a sweep can have 10,000 runs", "sweep", scenario, "--seeds", "1-5001", "--vary",
                            "fabric.planes=1,2")
        for cause, text in (
                ("traffic: a scenario can have at most 100000", f"traffic = [{'0,' * 100_001}]\n{FABRIC}"),
                ("fault: a scenario can have at most 100000", f"fault = [{'0,' * 100_001}]\n{SCENARIO}"),
                ("all has 1001 faults at 0 ns, and the limit is 1000", SCENARIO + fault * 1001),
                (":6: traffic: the traffic up to here needs", "[fabric]\nnics = 3000\n" + job * 1000)):
            self.assert_refused(cause, "sim", self.write("s.toml", text))
        failures = "failure switch_type TOR switch_id 0 link_id 1\n" * 100_001
        self.assert_refused("t.cm:100001: a file can have at most 100000 failures", "sim", "--traffic",
                            self.write("t.cm", failures))


class Editors(InputTest):
    def digest(self, scenario=SCENARIO, topo=TOPO, matrix=MATRIX):
        outcome = self.mrc("sim", "--json", self.write("s.toml", scenario),
                           "--topo", self.write("f.topo", topo), "--traffic", self.write("t.cm", matrix))
        self.assert_done(outcome)
        return strict_json(outcome.stdout)["digest"]

    def test_the_same_result(self):
        plain = self.digest()
        self.assertEqual(plain, self.digest(*("\ufeff" + text.replace("\n", " \t\r\n").rstrip()
                                              for text in (SCENARIO, TOPO, MATRIX))))
        self.assertEqual(plain, self.digest(SCENARIO.replace("1us", "1\u00a0\u03bcs")))

    def test_a_message_that_names_the_cause(self):
        for option, text in (((), SCENARIO), (("--topo",), TOPO), (("--traffic",), MATRIX)):
            self.assert_refused("f: is not plain text", "sim", *option,
                                self.write("f", text.encode("utf-16")))
            rich = "{\\rtf1\\ansi\n" + text.replace("\n", "\\\n") + "}"
            self.assert_refused("mrc sim: f:", "sim", *option, self.write("f", rich))
        for cause, content in (
                ("s.toml:2: ", f"\n# Gr\u00f6\u00dfe\n{SCENARIO}".encode("cp1252")),
                ("save the file as UTF-8", f"# 5 \u00b5s\n{SCENARIO}".encode("cp1252")),
                ("with LF or CRLF line ends", SCENARIO.replace("\n", "\r")),
                ("use straight quotes", SCENARIO.replace('"pair"', "\u2018pair\u2019")),
                ("write a decimal point", SCENARIO.replace("1.5", "1,5")),
                ("a long dash", SCENARIO.replace("0-1", "0\u20131")),
                ("write / in a path", '[[traffic]]\npattern = "flows"\nfile = "runs\\flows.cm"'),
                ("write / in a path", '[[traffic]]\npattern = "flows"\nfile = "C:\\Users\\a.cm"'),
                ("write / in a path", '[[traffic]]\npattern = "flows"\nfile = "runs\\a.cm"')):
            self.assert_refused(cause, "sim", self.write("s.toml", content))
        for cause, delay in (("write it without spaces", "1 000"), ("convert the number", "1 us")):
            self.assert_refused(cause, "sim", "--topo", self.write("f.topo", TOPO.replace("1000", delay)))
