"""What `mrc send` and `mrc recv` do, over TCP or MPTCP: the peer in planes.py."""

import argparse
import socket
import sys

CHUNK = 1 << 18
PROTOCOLS = {"tcp": socket.IPPROTO_TCP, "mptcp": socket.IPPROTO_MPTCP}


def send(stream: socket.socket, path: str) -> None:
    with open(path, "rb") as file:
        while chunk := file.read(CHUNK):
            stream.sendall(chunk)
    stream.shutdown(socket.SHUT_WR)
    stream.recv(1)


def receive(stream: socket.socket) -> None:
    while chunk := stream.recv(CHUNK):
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocol", choices=PROTOCOLS)
    parser.add_argument("host", help="the receiver's address")
    parser.add_argument("port", type=int)
    parser.add_argument("--send", metavar="FILE", help="without it, receives to standard output")
    args = parser.parse_args()
    family = socket.AF_INET6 if ":" in args.host else socket.AF_INET
    with socket.socket(family, socket.SOCK_STREAM, PROTOCOLS[args.protocol]) as stream:
        if args.send:
            stream.connect((args.host, args.port))
            send(stream, args.send)
        else:
            stream.bind(("", args.port))  # MPTCP's subflows join on the addresses of the other planes
            stream.listen()
            receive(stream.accept()[0])


if __name__ == "__main__":
    main()
