"""The simulator, with the settings of the lab's devices, predicts what the lab does."""

import json
import subprocess
import sys
import unittest
from csv import DictReader
from dataclasses import dataclass

from labs import LIMIT_S, Lab, main

SIZE = 4_000_000
TRIES = 5

# A packet takes 8 ms between two switches, so those links set the pace, and the machine's delays hardly
# count. The NICs' own links are fast, because only a simulated NIC waits for its link. The transport's keys
# are those that docs/reference/scenarios.md gives for a device in the lab.
SCENARIO = f"""
[fabric]
nics = 2
planes = 4
nics_per_leaf = 1
uplinks = 1
link_rate = "1Gb/s"
uplink_rate = "4Mb/s"
link_delay = "100us"
mtu = 4096
buffer = "64KiB"

[transport]
measure_rate = true
jitter = "300us"
sack_interval = "60kB"

[[traffic]]
pattern = "pair"
from = 0
to = 1
size = {SIZE}
"""


@dataclass
class Figures:
    goodput: float  # as a share of the bottleneck
    plane_shares: list[float]  # of the bytes that the sender sent
    resent: float  # as a share of the packets that the data needs

    @staticmethod
    def of(goodput: float, plane_bytes: list[int], resent: int) -> "Figures":
        return Figures(goodput, [each / sum(plane_bytes) for each in plane_bytes], resent / (SIZE / 4096))

    def is_near(self, other: "Figures") -> bool:
        """The margins allow for the lab's devices, which draw new seeds in every run."""
        planes = zip(self.plane_shares, other.plane_shares, strict=True)
        return (abs(self.goodput - other.goodput) <= 0.15 and abs(self.resent - other.resent) <= 0.015
                and all(abs(ours - theirs) <= 0.04 for ours, theirs in planes))

    def __str__(self) -> str:
        planes = " ".join(f"{share:.3f}" for share in self.plane_shares)
        return f"goodput {self.goodput:.3f}, planes {planes}, resent {self.resent:.3f}"


class Prediction(unittest.TestCase):
    def simulated(self, lab: Lab, bottleneck_mbps: float) -> Figures:
        done = subprocess.run([lab.mrc, "sim", "lab.toml", "--json", "--threads=1", "--out=run"],
                              cwd=lab.folder, env=lab.env, capture_output=True, text=True, timeout=LIMIT_S)
        self.assertEqual(done.returncode, 0, done.stderr)
        traffic = json.loads(done.stdout)["traffic"][0]
        links = DictReader((lab.folder / "run/links.csv").read_text().splitlines())
        return Figures.of(traffic["goodput_gbps"]["mean"] * 1000 / bottleneck_mbps,
                          [int(link["bytes"]) for link in links if link["from"].startswith("nic0.")],
                          traffic["retransmitted"])

    def measured(self, lab: Lab, bottleneck_mbps: float) -> Figures:
        (lab.folder / "in").write_bytes(bytes(SIZE))
        plain = "--encryption=off"  # as simulated packets are
        receiver = lab.start("exec", "nic1", "--", "mrc", "recv", "out", "--listen", "127.0.0.1:0", plain)
        assert receiver.stderr
        address = receiver.stderr.readline().split()[-1]
        send = ("mrc", "send", "in", "--to", address, plain, "--json")
        sent = json.loads(lab.run("exec", "nic0", "--", *send))
        lab.finish(receiver)
        return Figures.of(sent["gbps"] * 1000 / bottleneck_mbps,
                          [plane["sent_bytes"] for plane in sent["planes"]],
                          sent["packets"]["retransmitted"])

    def compare(self, faults: str, bottleneck_mbps: float) -> tuple[Figures, Figures]:
        """A machine that stalls slows one run of the lab, while a wrong prediction fails them all."""
        lab = Lab(self).up("--link", "memory", scenario=f"fault = [{faults}]" + SCENARIO)
        predicted = self.simulated(lab, bottleneck_mbps)
        print(f"\nsimulator: {predicted}", file=sys.stderr)
        for _ in range(TRIES):
            found = self.measured(lab, bottleneck_mbps)
            print(f"lab:       {found}", file=sys.stderr)
            if found.is_near(predicted):
                return predicted, found
        self.fail(f"none of {TRIES} runs in the lab came near the prediction")

    def test_two_planes_at_half_speed(self) -> None:
        faults = ", ".join(f'{{where = "p{plane}.spine0", kind = "slow", speed = "50%"}}' for plane in (2, 3))
        for figures in self.compare(faults, 12):
            self.assertGreater(min(figures.plane_shares[:2]), max(figures.plane_shares[2:]))

    def test_random_loss(self) -> None:
        for figures in self.compare('{where = "nic1", kind = "loss", loss = "2%"}', 16):
            self.assertGreater(figures.resent, 0)


if __name__ == "__main__":
    main()
