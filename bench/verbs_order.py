"""What RC's order costs: ib_write_bw as it is, and with QPs that place packets as they come."""

import time

import planes
from contenders import LIMIT_S, MIB, PORT, Sample, Setup
from namespaces import Failure, Namespace, require
from topology import Host, Topology


def _command(setup: Setup, ordered: bool, mib_a_second: float, host: Host | None = None) -> list[str]:
    require("ib_write_bw", "perftest")
    where = ["--planes", ",".join(host.addresses())] if host else []
    preload = [] if ordered else ["env", f"LD_PRELOAD={setup.program('unordered_qps.so')}"]
    return [setup.program("mrc"), "run", *where, "--", *preload, "ib_write_bw", "--CPU-freq",
            f"--port={PORT}", f"--size={MIB}", f"--iters={setup.count(mib_a_second)}", "--report_gbits",
            "--noPeak", "--use_old_post_send"]


def _sample(output: str, ordered: bool) -> Sample:
    if ("an unordered QP" in output) == ordered:
        raise Failure("ib_write_bw did not get the kind of QP that was to be measured")
    return Sample({"gbps": float(output.splitlines()[-2].split()[3])})


def loopback(setup: Setup, ordered: bool) -> Sample:
    command, limit_s = _command(setup, ordered, 2500), LIMIT_S + 10 * setup.seconds
    with Namespace() as namespace:
        namespace.await_listener(namespace.start(command, limit_s=limit_s), PORT)
        return _sample(namespace.run(*command, "127.0.0.1", limit_s=limit_s), ordered)


def lossy_planes(setup: Setup, ordered: bool) -> Sample:
    require("tc", "iproute2")
    limit_s = LIMIT_S + 10 * setup.seconds
    # Debian's perftest meets its peer only over IPv4.
    with Topology(planes.PLANES, mtu=planes.DEFAULT_MTU, ipv4=True, rate=planes.RATE) as network:
        network.add_rule("meta l4proto udp numgen random mod 100 0 drop")
        time.sleep(1.1)  # carrier changes settle within a second
        server, client = (_command(setup, ordered, 400, host) for host in (network.receiver, network.sender))
        listener = network.receiver.namespace
        listener.await_listener(listener.start(server, limit_s=limit_s), PORT)
        output = network.sender.namespace.run(*client, network.receiver.address(0), limit_s=limit_s)
        return _sample(output, ordered)
