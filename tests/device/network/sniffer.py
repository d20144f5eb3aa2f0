"""Says "ready", and when its input ends prints a pcap file of the frames that reached this network namespace.

tcpdump will not run in a user namespace, where it cannot change its user.
"""

import select
import socket
import struct
import sys

ALL_PROTOCOLS = 3

with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ALL_PROTOCOLS)) as sniffer:
    sniffer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
    print("ready", flush=True)
    records = [struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1)]
    while sniffer in select.select([sniffer, sys.stdin], [], [])[0]:
        frame, address = sniffer.recvfrom(65535)
        if address[2] != socket.PACKET_OUTGOING:
            records.append(struct.pack("<IIII", 0, 0, len(frame), len(frame)) + frame)
sys.stdout.buffer.write(b"".join(records))
