"""The training example, in a lab, with few steps."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

EXAMPLE = Path(__file__).resolve().parents[3] / "examples/training/in_lab.py"


def example(*options):
    return subprocess.run([sys.executable, EXAMPLE, *options], capture_output=True, text=True, timeout=300)


def link():
    probe = ["unshare", "--map-root-user", "--net", "--mount", "--pid", "--fork", "true"]
    return "memory" if subprocess.run(probe, capture_output=True).returncode else "veth"


class Example(unittest.TestCase):
    def test_faults_take_frames_and_change_no_weight(self):
        with tempfile.TemporaryDirectory() as folder:
            finished = example("--steps=40", "--json", f"--plot={folder}/plot.svg", f"--link={link()}")
            self.assertEqual(finished.returncode, 0, finished.stderr)
            labels = set(ElementTree.parse(f"{folder}/plot.svg").getroot().itertext())
        result = json.loads(finished.stdout)
        calm, disturbed = result["undisturbed"], result["disturbed"]
        self.assertEqual(disturbed["weights_sha256"], 4 * calm["weights_sha256"][:1])
        self.assertEqual(disturbed["losses"], calm["losses"])
        self.assertLess(calm["losses"][-1], 0.8 * calm["losses"][0])
        self.assertGreater(result["frames_lost"], 0)
        self.assertEqual(len(labels & {fault["label"] for fault in disturbed["faults"]}), 4)

    def test_bad_options_are_refused_before_it_trains(self):
        for option, cause in (("--steps=3", "at least"), ("--plot=/absent/plot.svg", "cannot be written"),
                              ("--mrc=/absent/mrc", "no program")):
            finished = example(option)
            self.assertEqual(finished.returncode, 2)
            self.assertIn(cause, finished.stderr)
