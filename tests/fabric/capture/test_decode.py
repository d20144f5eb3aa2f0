"""`mrc decode` as its users run it."""

import gzip
import json
import subprocess

from captures import MRC, Case, Packet, decode, packets_of, pcap, pcapng

ARP = bytes(12) + b"\x08\x06" + bytes(46)


def above_the_link(packets: list[Packet]) -> list[Packet]:
    below = ("length", "eth_src", "eth_dst", "link_from", "link_to")
    return [{name: value for name, value in packet.items() if name not in below} for packet in packets]


class Formats(Case):
    def test_every_container_gives_the_same_packets(self) -> None:
        expected = packets_of(pcap(self.frames))
        self.assertEqual(expected[1]["time_ns"], 1000)
        self.assertEqual(packets_of(pcapng(self.frames)), expected)
        self.assertEqual(packets_of(pcap(self.frames, order=">")), expected)
        self.assertEqual(packets_of(self.sample)[1]["time_ns"], 1_700_000_000_123_457_790)

    def test_every_link_type_gives_the_same_packets(self) -> None:
        frames = [frame for frame in self.frames if frame[12:14] != b"\x81\x00"]
        expected = above_the_link(packets_of(pcap(frames)))
        links = {0: [bytes(4) + frame[14:] for frame in frames],
                 101: [frame[14:] for frame in frames],
                 113: [bytes(14) + frame[12:] for frame in frames],
                 276: [frame[12:14] + bytes(18) + frame[14:] for frame in frames]}
        for link, rewritten in links.items():
            with self.subTest(link=link):
                self.assertEqual(above_the_link(packets_of(pcap(rewritten, link))), expected)

    def test_a_line_a_packet_then_the_summary(self) -> None:
        lines = decode(pcap(self.frames[:3] + [ARP])).stdout.splitlines()
        self.assertEqual([line.split()[0] for line in lines[:3]], ["1", "2", "3"])
        self.assertEqual(lines[3:], [
            "", "4 frames over 3 us: 3 MRC packets with 0 B of data, 1 other frame", "  3 SACK",
            "  0 retransmitted, 0 trimmed, 1 marked CE, 1 with a bad iCRC, 0 malformed"])

    def test_verbose_shows_every_field(self) -> None:
        text = decode(self.sample, "--verbose").stdout
        for name in {name for packet in packets_of(self.sample) for name in packet}:
            self.assertTrue(f" {name}=" in text, name)

    def test_a_port_can_be_named_where_no_icrc_was_captured(self) -> None:
        capture = pcap([frame for frame in self.frames if len(frame) > 1000], snap=128)
        self.assertIn("--port", decode(capture).stderr)
        packets = packets_of(capture, "--port", "1,39999")
        self.assertEqual([(packet["joined"], packet["icrc_ok"]) for packet in packets], [(True, None)] * 4)
        self.assertEqual(decode(capture, "--port", "1,").returncode, 2)

    def test_a_pipe_is_answered_frame_by_frame_and_may_be_closed(self) -> None:
        command, pipe = [MRC, "decode", "-"], subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0) as process:
            assert process.stdin and process.stdout and process.stderr
            capture = pcap(self.frames[:1])
            process.stdin.write(capture)
            self.assertIn(b"SACK", process.stdout.readline())
            process.stdout.close()
            process.stdin.write(capture[24:])
            self.assertEqual((process.wait(60), process.stderr.read()), (0, b""))


class Refusals(Case):
    def test_a_cut_file_gives_what_it_holds_and_then_a_message(self) -> None:
        for container in pcap, pcapng:
            done = decode(container(self.frames[:3])[:-9])
            self.assertEqual(done.returncode, 2)
            self.assertIn("2 MRC packets", done.stdout)
            self.assertIn("is cut short in frame 3", done.stderr)

    def test_json_ends_with_the_failure(self) -> None:
        lines = decode(pcap(self.frames[:3])[:-9], "--json").stdout.splitlines()
        self.assertEqual([json.loads(line).get("ok") for line in lines], [None, None, False])

    def test_foreign_files_are_named_for_what_they_are(self) -> None:
        impossible_record = pcap([]) + b"\xff" * 100
        for capture, message in [(b"", "is empty"), (b"time,psn\n" * 9, "not a pcap or pcapng capture"),
                                 (gzip.compress(pcap([])), "zcat"), (pcap([], link=105), "802.11"),
                                 (impossible_record, "cannot be read from frame 1"),
                                 (self.folder, "Is a directory"), (self.folder / "none", "No such file")]:
            with self.subTest(message):
                done = decode(capture)
                self.assertEqual(done.returncode, 2)
                self.assertIn(message, done.stderr)

    def test_a_capture_without_mrc_is_no_error(self) -> None:
        for frames in [], [ARP, b""]:
            done = decode(pcap(frames), "--json")
            self.assertEqual((done.returncode, done.stdout), (0, ""))
            self.assertIn("no MRC packet", done.stderr)


class Reference(Case):
    def test_frames_made_by_others_have_their_stated_fields(self) -> None:
        vectors = json.loads(self.reference("frames.json").read_text())["vectors"]
        packets = packets_of(self.reference("frames.pcap"))
        self.assertEqual(len(packets), len(vectors))
        for vector, packet in zip(vectors, packets):
            trimmed = vector.get("trimmed", False)
            stated = vector["ip"] | vector["bth"] | vector["body"]
            stated |= {"trimmed": trimmed, "icrc_ok": None if trimmed else True}
            for name in stated.keys() - {"version", "payload"}:
                self.assertEqual(packet.get(name, 0), stated[name], f"{name} of {vector['name']}")
