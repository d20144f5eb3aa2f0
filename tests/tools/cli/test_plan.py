"""`mrc plan`, as it is typed."""

import csv

from commands import CommandTest, strict_json

PAPER = ("--nics", "131072", "--nic-rate", "800Gb/s", "--planes", "8", "--switch", "51.2Tb/s")
SMALL = ("--nics", "7", "--nic-rate", "200Gb/s", "--planes", "2", "--switch", "400Gb/s")


class Plan(CommandTest):
    def answer(self, *arguments):
        outcome = self.mrc(*arguments, "--json")
        self.assert_done(outcome)
        return strict_json(outcome.stdout)

    def test_the_papers_case(self):
        plan = self.answer("plan", *PAPER)
        self.assertEqual([plan[key] for key in ("tiers", "switches", "optics", "switch_hops")],
                         [2, 6144, 524288, 3])
        single = plan["alternatives"][-1]
        self.assertEqual([single[key] for key in ("nics", "tiers", "switches")], [65536, 3, 5120])
        self.assertAlmostEqual(plan["per_nic"]["switches"] / single["per_nic"]["switches"], 3 / 5)
        self.assertAlmostEqual(plan["per_nic"]["optics"] / single["per_nic"]["optics"], 2 / 3)
        self.assertRegex(self.mrc("plan", *PAPER).stdout.decode(), r"a leaf's uplink is +0\.391% .* 3\.12%\n")

    def test_prices_and_oversubscription(self):
        plan = self.answer("plan", "--nics", "3840", "--oversubscription", "3:1", "--compare", "none",
                           "--switch-price", "2.5", "--optic-price", "0", "--cable-price", "0")
        self.assertEqual((plan["switches"], plan["cost"], plan["alternatives"]), (8 * 14, 8 * 14 * 2.5, []))

    def test_an_export_verifies_simulates_and_names_its_paths(self):
        plan = self.answer("plan", *SMALL, "--out", "out")
        files = [path for path in (self.folder / "out").rglob("*") if path.is_file()]
        self.assertEqual(plan["export"], {"folder": "out", "files": 3 + 7 + 2 * plan["switches"],
                                          "bytes": sum(path.stat().st_size for path in files)})
        self.assertEqual(self.answer("plan", "verify", "out")["links_crossed"], plan["links"])
        self.assertTrue(self.answer("sim", "out/scenario.toml", "--set", "traffic.size=8KiB")["complete"])

        with open(self.folder / "out/cabling.csv", newline="") as file:
            links = list(csv.DictReader(file))
        optics = {(link[end], link[f"{end}_optic"]) for link in links for end in ("from", "to")}
        self.assertEqual(len(optics), plan["optics"])
        with open(self.folder / "out/usids.csv", newline="") as file:
            rows = {row["element"]: row for row in csv.DictReader(file)}
        for name, address in (("p1.spine1", rows["p1.spine1"]["prefix"].split("/")[0]),
                              ("p1.leaf3", rows["p1.leaf3"]["mac"]), ("nic6.p1", rows["nic6.p1"]["address"])):
            self.assertEqual(self.answer("plan", "path", address)["hops"], [name])

        path = self.answer("plan", "path", "--fabric", "out", "--from", "nic0", "--to", "6", "--ev", "0xc001")
        self.assertEqual(path["links"], ["nic0.p0", "p0.leaf0-spine1", "p0.leaf3-spine1", "nic6.p0"])
        self.assertEqual(self.answer("plan", "path", path["address"])["hops"], path["hops"][1:])

        (self.folder / "out/linux/p0.spine1.batch").write_text("")
        broken = self.mrc("plan", "verify", "out", "--json")
        self.assertEqual((broken.status, strict_json(broken.stdout)["ok"]), (1, False))

    def test_bad_input(self):
        (self.folder / "ecmp.toml").write_text("[fabric]\nnics = 4\nforwarding = 'ecmp'\n")
        for cause, *arguments in (
                ("--nics is required",),
                ("--nic-rate", "--nics", "4", "--nic-rate", "800"),
                ("expected a ratio", "--nics", "4", "--oversubscription", "2:0"),
                ("not a plain number", "--nics", "4", "--optic-price", "nan"),
                ("not a plain number", "--nics", "4", "--optic-price=-0"),
                ("--compare: 'none'", "--nics", "4", "--compare", "4,none"),
                ("with --only", "--nics", "4", "--nic-rate", "3.2Tb/s", "--planes", "1", "--out", "a/b"),
                ("at most 131,072 NICs", "--nics", "131073", "--max-tiers", "2"),
                ("cannot be exported", "--nics", "131073", "--out", "out"),
                ("did you mean 'sonic'", "--nics", "4", "--out", "out", "--only", "sonik"),
                ("not empty", "--nics", "4", "--out", "."),
                ("Not a directory", "--nics", "4", "--out", "ecmp.toml/out"),
                ("ecmp.toml:3", "export", "ecmp.toml", "--out", "out"),
                ("excludes --only", "--only", "linux", "export", "ecmp.toml", "--out", "out"),
                ("no scenario.toml", "verify", "."),
                ("names nothing in the address plan", "path", "2001:db8::1"),
                ("give an address alone", "path", "--ev", "3")):
            self.assert_failed(cause, self.mrc("plan", *arguments), status=2)
        self.assertEqual(list(self.files()), ["ecmp.toml"])
