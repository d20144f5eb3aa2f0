"""`mrc send` and one CUBIC flow share 50 Mb/s with a deep queue, between network namespaces."""

import os
import selectors
import time

from contenders import Sample, Setup
from namespaces import Failure, require
from planes import DEFAULT_MTU, commands
from topology import PORT, Topology

SETTLE_S = 5
MEASURE_S = 15
LIMIT_S = SETTLE_S + MEASURE_S + 5


def shares(setup: Setup) -> Sample:
    require("tc", "iproute2")
    with Topology(1, mtu=DEFAULT_MTU) as network, selectors.DefaultSelector() as outputs:
        network.router.batch("tc", [f"qdisc add dev {network.receiver.router_port(0)} root tbf rate 50mbit "
                                    "burst 32k latency 100ms"])
        network.sender.namespace.run("ip", "route", "change", network.receiver.with_prefix(0, 0), "via",
                                     network.sender.address(0, 1), "congctl", "cubic")
        env = {"MRC_TOKEN": "planes-check-token"}
        for transport in "mrc", "tcp":
            send, receive = ([word.replace(str(PORT), str(PORT + 1)) if transport == "tcp" else word
                              for word in command]
                             for command in commands(network, transport, setup.program("mrc"), "/dev/zero"))
            receiver = network.receiver.namespace.start(receive, limit_s=LIMIT_S, env=env)
            time.sleep(0.5)
            network.sender.namespace.start(send, limit_s=LIMIT_S, env=env)
            assert receiver.stdout
            outputs.register(receiver.stdout, selectors.EVENT_READ, transport)

        received = {"mrc": 0, "tcp": 0}
        start = time.monotonic()
        while (elapsed := time.monotonic() - start) < SETTLE_S + MEASURE_S:
            for key, _ in outputs.select(1):
                chunk = os.read(key.fd, 1 << 20)
                if not chunk:
                    raise Failure(f"the {key.data} stream ended early")
                received[key.data] += len(chunk) if elapsed > SETTLE_S else 0
    ours, cubic = (8 * received[transport] / MEASURE_S / 1e6 for transport in ("mrc", "tcp"))
    return Sample({"mbps": ours, "cubic_mbps": cubic, "ratio_worst": min(ours, cubic) / max(ours, cubic)})
