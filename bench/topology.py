"""Two hosts joined by several planes, each through the kernel's own router."""

import json
import time
from contextlib import ExitStack
from dataclasses import dataclass

from namespaces import Failure, Namespace, Owner, require

PORT = 18600


@dataclass(frozen=True)
class Host:
    """Its link to plane 2 is `p2` here and `a2` or `b2` at the router."""

    namespace: Namespace
    side: int
    planes: int
    ipv4: bool

    def address(self, plane: int, node: int = 2) -> str:
        """Node 2 is the host, 1 the router and 0 their subnet."""
        if self.ipv4:
            return f"198.18.{plane * 2 + self.side}.{node}"
        return f"fd00:{plane + 1}:{self.side + 1}::{node}"

    def with_prefix(self, plane: int, node: int) -> str:
        return f"{self.address(plane, node)}/{24 if self.ipv4 else 64}"

    def addresses(self) -> list[str]:
        return [self.address(plane) for plane in range(self.planes)]

    def interfaces(self) -> list[str]:
        return [f"p{plane}" for plane in range(self.planes)]

    def router_port(self, plane: int) -> str:
        return f"{'ab'[self.side]}{plane}"

    def endpoint(self) -> str:
        return f"{self.address(0)}:{PORT}" if self.ipv4 else f"[{self.address(0)}]:{PORT}"


class Topology(Owner):
    """`rate`, in tc's units, shapes every port of the router."""

    def __init__(self, planes: int, *, mtu: int, ipv4: bool = False, rate: str | None = None) -> None:
        super().__init__()
        require("nft", "nftables")
        require("sysctl", "procps")
        with ExitStack() as stack:
            self.router = stack.enter_context(Namespace())
            self.sender = Host(stack.enter_context(Namespace(beside=self.router)), 0, planes, ipv4)
            self.receiver = Host(stack.enter_context(Namespace(beside=self.router)), 1, planes, ipv4)
            everywhere = self.router, self.sender.namespace, self.receiver.namespace
            for namespace in everywhere:
                namespace.run("sysctl", "-qw", "net.ipv6.conf.default.accept_dad=0")
            self.router.run("sysctl", "-qw", "net.ipv6.conf.all.forwarding=1", "net.ipv4.ip_forward=1")
            self.router.run("nft", "add table inet f")
            self.router.run("nft", "add chain inet f c { type filter hook forward priority 0; }")
            self._attach(self.sender, self.receiver, mtu, rate)
            self._attach(self.receiver, self.sender, mtu, rate)
            for namespace in everywhere:
                _await_carrier(namespace)
            self._resources = stack.pop_all()

    def _attach(self, host: Host, other: Host, mtu: int, rate: str | None) -> None:
        # One segment a frame, so that the router sees, shapes and drops single packets.
        up = f"up mtu {mtu} gso_max_segs 1"
        at_router, at_host, shaping = [], [], []
        for plane, link in enumerate(host.interfaces()):
            port = host.router_port(plane)
            at_router += [f"link add {port} type veth peer name {link} netns {host.namespace.pid}",
                          f"link set {port} {up}",
                          f"addr add {host.with_prefix(plane, 1)} dev {port}"]
            at_host += [f"link set {link} {up}",
                        f"addr add {host.with_prefix(plane, 2)} dev {link}",
                        f"route add {other.with_prefix(plane, 0)} via {host.address(plane, 1)}"]
            shaping += [f"qdisc add dev {port} root tbf rate {rate} burst 32k limit 256k"]
        self.router.batch("ip", at_router)
        host.namespace.batch("ip", at_host)
        if rate:
            self.router.batch("tc", shaping)

    def on_plane(self, plane: int) -> str:
        """The nftables match for what crosses a plane, in either direction."""
        return f'iifname {{ "{self.sender.router_port(plane)}", "{self.receiver.router_port(plane)}" }}'

    def add_rule(self, rule: str) -> None:
        """Applies an nftables rule to everything that the router forwards."""
        self.router.run("nft", f"add rule inet f c {rule}")

    def clear_rules(self) -> None:
        self.router.run("nft", "flush chain inet f c")


def _await_carrier(namespace: Namespace) -> None:
    """The kernel may take a second to act on a change of carrier."""
    deadline = time.monotonic() + 20
    while any(link["ifname"] != "lo" and link["operstate"] != "UP"
              for link in json.loads(namespace.run("ip", "-json", "link", "show", "up"))):
        if time.monotonic() > deadline:
            raise Failure("a veth link did not come up")
        time.sleep(0.05)
