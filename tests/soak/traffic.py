"""The soak's three kinds of traffic, each of which checks what arrives and how it ends."""

import asyncio
import fcntl
import termios
import time
from contextlib import suppress
from random import Random
from typing import Awaitable, Iterator

from programs import HOSTS, TIMEOUT_S, STOCK_BUFFER, Failure, Lab, Program, Result, require, within

# The programs' own 10 s, and time for the survivor to be stopped meanwhile and to say farewell.
NOTICE_S = 25
BLOCK = 64 << 10
OLD_CONTENTS = b"what the file held before"


async def notice(lab: Lab, victim: Program, report: Awaitable[Result], survivor: str) -> Result:
    assert victim.killed_at is not None
    result = await within(victim.killed_at + NOTICE_S - time.monotonic(), report,
                          f"{survivor}, to notice that {victim.role} was killed,")
    lab.slowest_notice_s = max(lab.slowest_notice_s, time.monotonic() - victim.killed_at)
    return result


async def start_transfer(lab: Lab, name: str, link: str, hosts: list[int], to: str) -> list[Program]:
    """Returns `mrc send -` and `mrc recv TO`."""
    options = ("--quiet", "--receive-buffer", str(STOCK_BUFFER))
    receiver = await lab.start(f"{name} receiver", link, hosts[1], "mrc", "recv", to, *options,
                               "--listen", f"nic{hosts[1]}.mgmt:0")
    line = (await within(TIMEOUT_S, receiver.stderr.readline(), f"starting {receiver.role}")).decode()
    require("listening on " in line, f"{receiver.role}: {line}")
    sender = await lab.start(f"{name} sender", link, hosts[0], "mrc", "send", "-", *options,
                             "--to", line.split()[-1])
    return [sender, receiver]


class Stream:
    """From pipe to pipe, as fast as the fabric allows, for the whole soak."""

    def __init__(self, lab: Lab, link: str, seed: int) -> None:
        self.lab, self.link, self.name = lab, link, f"{link} stream"
        self.seed = f"{seed} {self.name}"
        self.ending = False
        self.sent = self.checked = 0

    def _blocks(self) -> Iterator[bytes]:
        random = Random(self.seed)
        while True:
            yield random.randbytes(BLOCK)

    async def run(self, hosts: list[int]) -> None:
        sender, receiver = await start_transfer(self.lab, self.name, self.link, hosts, "-")
        await asyncio.gather(self._feed(sender), self._check(receiver), sender.succeed(), receiver.succeed())
        require(self.checked == self.sent, f"{self.name}: {self.checked} of {self.sent} blocks came")

    async def _feed(self, sender: Program) -> None:
        blocks = self._blocks()
        with suppress(ConnectionError):  # its status says why
            while not self.ending:
                sender.stdin.write(next(blocks))
                self.sent += 1
                await sender.stdin.drain()
        sender.stdin.close()

    async def _check(self, receiver: Program) -> None:
        for expected in self._blocks():
            try:
                block = await within(TIMEOUT_S, receiver.stdout.readexactly(BLOCK), f"{self.name}'s block")
            except asyncio.IncompleteReadError as rest:
                await receiver.command.wait()
                require(not rest.partial or receiver.command.returncode, f"{self.name} ends within a block")
                return
            require(block == expected, f"{self.name}: block {self.checked} is damaged")
            self.checked += 1
            self.lab.counts["bytes checked"] += BLOCK


async def until_read(sender: Program) -> None:
    """The sender reads only once it is connected."""
    pipe = sender.stdin.get_extra_info("pipe")
    while sender.command.returncode is None and not sender.stdin.is_closing() and (
            sender.stdin.transport.get_write_buffer_size()
            or any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))):
        await asyncio.sleep(0.02)


async def send_file(lab: Lab, link: str, random: Random) -> None:
    """Half of these lose one end: in the middle, or about when the file is committed."""
    name = f"{link} file"
    data = random.randbytes(random.randrange(2, 1 << random.randrange(10, 22)))
    before = random.choice([{}, {"file": OLD_CONTENTS}])
    fate = random.choice(["whole", "whole", "cut", "cut late"])
    victim_index, delay = random.randrange(2), random.random() ** 2 / 2
    folder = lab.folder / link
    folder.mkdir(exist_ok=True)
    (folder / "file").unlink(missing_ok=True)
    if before:
        (folder / "file").write_bytes(OLD_CONTENTS)

    ends = await start_transfer(lab, name, link, random.sample(range(HOSTS), 2), f"{link}/file")
    ends[0].stdin.write(data[:len(data) // 2] if fate == "cut" else data)
    await within(TIMEOUT_S, until_read(ends[0]), f"sending {name}")
    if fate != "cut":
        ends[0].stdin.close()
    if fate == "whole":
        await within(TIMEOUT_S, asyncio.gather(*(end.succeed() for end in ends)), f"ending {name}")
        statuses = [0, 0]
    else:
        await asyncio.sleep(delay)
        victim, survivor = ends[victim_index], ends[1 - victim_index]
        victim.kill()
        status, errors = await notice(lab, victim, survivor.end(), survivor.role)
        require((status == 1 and errors) or (status == 0 and fate == "cut late"),
                f"{survivor.role} ended with status {status} after its peer was killed: {errors}")
        statuses = [await end.command.wait() for end in ends]
        ends[0].stdin.close()

    found = {path.name: path.read_bytes() for path in folder.iterdir()}
    whole = found == {"file": data}
    # A killed receiver may have committed or not, or been between the two steps of replacing a file.
    undecided = fate == "cut late" and statuses[1] < 0
    if undecided and before:
        found = {key: value for key, value in found.items() if key == "file" or value != data}
        for path in folder.glob(".mrc-*"):
            path.unlink()
    require(whole if 0 in statuses else found == before or (whole and undecided),
            f"{name} of {len(data)} bytes, {fate}, with statuses {statuses}, left "
            f"{ {key: len(value) for key, value in found.items()} }")
    lab.counts["bytes checked"] += len(data) if whole else 0
    lab.counts["files whole" if whole else "files abandoned"] += 1
    lab.counts["ends of files killed"] += any(status < 0 for status in statuses)


class Node:
    """One run of soak_node."""

    def __init__(self, program: Program, address: str) -> None:
        self.program, self.address = program, address
        self.opened: set[str] = set()
        self._answers: dict[str, asyncio.Future[list[str]]] = {}

    def answer(self, key: str) -> "asyncio.Future[list[str]]":
        if key not in self._answers:
            self._answers[key] = asyncio.get_running_loop().create_future()
        return self._answers[key]

    def forget(self, key: str) -> None:
        self.opened.discard(key)
        self._answers.pop(key, None)

    def order(self, line: str) -> None:
        self.program.stdin.write(f"{line}\n".encode())

    async def listen(self, lab: Lab) -> None:
        async for line in self.program.stdout:
            word, *rest = line.decode().strip().split(" ", 2)
            require(word != "damaged", f"{self.program.role}: {line.decode()}")
            if word == "open":
                self.opened.add(rest[0])
            elif word == "narrow":
                lab.counts["ends with a reduced MTU"] += 1
            else:
                self.answer(rest[0] if word in ("done", "failed") else word).set_result([word, *rest])
        status, errors = await self.program.end()
        require(self.program.killed_at, f"{self.program.role} ended with status {status}: {errors}")

    async def heap_kib(self) -> int:
        self.order("weigh")
        words = await within(TIMEOUT_S, self.answer("heap"), f"{self.program.role}, to come to rest,")
        self.forget("heap")
        return int(words[1]) >> 10


class Nodes:
    """Three devices on one kind of link that keep calling each other. The last is killed now and then."""

    COUNT = 3

    def __init__(self, lab: Lab, link: str) -> None:
        self.lab, self.link = lab, link
        self.nodes: dict[int, Node] = {}
        self.lives = 0

    async def keep(self, index: int) -> None:
        """Runs one of them, again and again."""
        while True:
            host = (index + (self.link == "udp")) % HOSTS
            self.lives += 1
            address = f"nic{host}.mgmt:{(10000 if self.link == 'udp' else 20000) + self.lives % 10000}"
            program = await self.lab.start(f"{self.link} node {index}", self.link, host, "soak_node", address,
                                           str(STOCK_BUFFER))
            node = Node(program, address)
            node.answer("ready").add_done_callback(lambda _, node=node: self.nodes.update({index: node}))
            await node.listen(self.lab)

    async def until_ready(self) -> None:
        while len(self.nodes) < self.COUNT:
            await asyncio.sleep(0.05)

    def kill(self) -> None:
        if node := self.nodes.pop(self.COUNT - 1, None):
            node.program.kill()
            self.lab.counts["nodes killed"] += 1

    async def converse(self, random: Random) -> None:
        seed, indices = str(random.getrandbits(63)), random.sample(range(self.COUNT), 2)
        await within(TIMEOUT_S, self.until_ready(), f"starting a {self.link} node")
        ends = [self.nodes[index] for index in indices]
        name = f"conversation {seed} of {ends[0].program.role} with {ends[1].program.role}"
        ends[0].order(f"call {ends[1].address} {seed}")
        await within(TIMEOUT_S, self._judge(name, seed, ends), name)
        for end in ends:
            end.forget(seed)

    async def _judge(self, name: str, seed: str, ends: list[Node]) -> None:
        answers = [end.answer(seed) for end in ends]
        while not any(end.program.killed_at for end in ends):
            for end, answer in zip(ends, answers):
                if answer.done() and answer.result()[0] == "failed":
                    raise Failure(f"{name} failed at {end.program.role}: {answer.result()[2]}")
            if all(answer.done() for answer in answers):
                self.lab.counts["connections"] += 1
                self.lab.counts["bytes checked"] += sum(int(answer.result()[2]) for answer in answers)
                return
            await asyncio.wait([answer for answer in answers if not answer.done()], timeout=0.5,
                               return_when=asyncio.FIRST_COMPLETED)
        victim, survivor = ends if ends[0].program.killed_at else ends[::-1]
        if survivor is ends[0] or seed in survivor.opened:
            words = await notice(self.lab, victim.program, survivor.answer(seed), survivor.program.role)
            self.lab.counts["connections cut"] += words[0] == "failed"
