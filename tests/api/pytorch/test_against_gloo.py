"""Every collective gives what Gloo gives for the same input."""

import itertools
import unittest

import torch
import torch.distributed as dist
from ranks import PATIENT, assert_same, on_ranks, sample
from torch.distributed import ReduceOp

FLOATS = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
INTEGERS = (torch.int8, torch.uint8, torch.int32, torch.int64)
LENGTHS = (0, 1, 7, 1025, 100_001)


def all_reduce(group, make, rank, size, op=ReduceOp.SUM):
    tensor = make(0)
    dist.all_reduce(tensor, op, group)
    return tensor


def all_reduce_coalesced(group, make, rank, size):
    tensors = [make(0), make(1, 2)]
    dist.all_reduce_coalesced(tensors, group=group)
    return tensors


def reduce(group, make, rank, size, op=ReduceOp.SUM):
    tensor = make(0)
    dist.reduce(tensor, size - 1, op, group)
    return tensor if rank == size - 1 else None  # Gloo leaves partial sums on the others


def broadcast(group, make, rank, size):
    tensors = [make(root) for root in range(size)]
    for root, tensor in enumerate(tensors):
        dist.broadcast(tensor, root, group)
    return tensors


def all_gather(group, make, rank, size):
    outputs, tensor = [make(1) for _ in range(size)], make(0)
    dist.all_gather(outputs, tensor, group)
    return outputs, tensor


def all_gather_into_tensor(group, make, rank, size):
    output, tensor = make(1, size), make(0)
    dist.all_gather_into_tensor(output, tensor, group)
    return output, tensor


def all_gather_coalesced(group, make, rank, size):
    outputs = [[make(2), make(2, 2)] for _ in range(size)]
    dist.all_gather_coalesced(outputs, [make(0), make(1, 2)], group)
    return outputs


def reduce_scatter_tensor(group, make, rank, size, op=ReduceOp.SUM):
    output, tensor = make(1), make(0, size)
    if group is not None and op != ReduceOp.SUM:  # an older Gloo sums whatever it is asked
        return all_reduce(group, lambda _: tensor.clone(), rank, size, op).chunk(size)[rank], tensor
    dist.reduce_scatter_tensor(output, tensor, op, group)
    return output, tensor


def gather(group, make, rank, size):
    outputs = [make(1) for _ in range(size)] if rank == size - 1 else None
    dist.gather(make(0), outputs, size - 1, group)
    return outputs


def gather_single(group, make, rank, size):
    if group is not None or not hasattr(dist, "gather_single"):  # Gloo and older releases lack it
        outputs = gather(group, make, rank, size)
        return outputs and torch.cat(outputs)
    output = make(1, size) if rank == size - 1 else None
    dist.gather_single(make(0), output, size - 1)
    return output


def scatter(group, make, rank, size):
    output, inputs = make(0), [make(1 + peer) for peer in range(size)] if rank == size // 2 else None
    dist.scatter(output, inputs, size // 2, group)
    return output, inputs


def all_to_all_single(group, make, rank, size):
    output, tensor = make(1, size), make(0, size)
    dist.all_to_all_single(output, tensor, group=group)
    return output, tensor


def uneven_all_to_all(group, make, rank, size):
    unit = len(make(0))
    sent = [(rank + 2 * peer) % 3 for peer in range(size)]
    received = [(peer + 2 * rank) % 3 for peer in range(size)]
    output = make(1, sum(received))
    dist.all_to_all_single(output, make(0, sum(sent)), [unit * count for count in received],
                           [unit * count for count in sent], group)
    return output


def around_the_ring(group, make, rank, size):
    output = make(1)
    if size > 1:
        for work in dist.batch_isend_irecv([dist.P2POp(dist.irecv, output, (rank - 1) % size, group),
                                            dist.P2POp(dist.isend, make(0), (rank + 1) % size, group)]):
            work.wait()
    return output


REDUCTIONS = (all_reduce, reduce, reduce_scatter_tensor)
MOVES = (broadcast, all_gather, all_gather_coalesced, all_gather_into_tensor, gather, gather_single, scatter,
         all_to_all_single, uneven_all_to_all, around_the_ring)
EVERY = (*REDUCTIONS, all_reduce_coalesced, *MOVES)


def maker(rank, length, dtype=torch.float32, row=()):
    return lambda seed, times=1: sample(100 * seed + rank, (times * length, *row), dtype)


def strided(make):
    """The same values, in every other element of a transposed tensor."""
    def make_strided(*args):
        values = make(*args)
        return torch.empty(values.shape[1], 2 * len(values)).t()[::2].copy_(values)
    return make_strided


class AgainstGloo(unittest.TestCase):
    def start(self, rank, size):
        self.gloo = dist.new_group(backend="gloo", timeout=PATIENT)
        self.place = rank, size

    def compare(self, call, make, *options, make_ours=None):
        assert_same(call(None, make_ours or make, *self.place, *options),
                    call(self.gloo, make, *self.place, *options),
                    f"{call.__name__} {options} {make(0).dtype} {make(0).shape}")

    @on_ranks(1, 2, 3, 4, 5)
    def test_lengths(self, rank, size):
        self.start(rank, size)
        for call, length in itertools.product(EVERY, LENGTHS):
            self.compare(call, maker(rank, length))

    @on_ranks(3)
    def test_types_and_operations(self, rank, size):
        self.start(rank, size)
        arithmetic = ReduceOp.SUM, ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.MAX
        for call, dtype, op in itertools.product(REDUCTIONS, FLOATS + INTEGERS, arithmetic):
            self.compare(call, maker(rank, 131, dtype), op)
        for op in arithmetic:
            self.compare(all_reduce, maker(rank, 131, torch.bool), op)
        self.compare(all_reduce, maker(rank, 131, torch.complex64))
        for call, dtype in itertools.product(MOVES, (torch.bfloat16, torch.int8, torch.int64, torch.bool)):
            self.compare(call, maker(rank, 131, dtype))

    @on_ranks(3, 4)
    def test_average(self, rank, size):
        self.start(rank, size)
        for call, dtype in itertools.product(REDUCTIONS, FLOATS):
            make = maker(rank, 131, dtype)
            ours, sums = call(None, make, rank, size, ReduceOp.AVG), call(self.gloo, make, rank, size)
            if call is reduce_scatter_tensor:
                ours, sums = ours[0], sums[0]
            torch.testing.assert_close(ours, None if sums is None else sums / size)

    @on_ranks(3)
    def test_tensors_that_are_not_contiguous(self, rank, size):
        self.start(rank, size)
        make = maker(rank, 6, row=(5,))
        self.assertFalse(strided(make)(0).is_contiguous())
        for call in EVERY:
            self.compare(call, make, make_ours=strided(make))

    @on_ranks(3)
    def test_lists_equal_single_tensors(self, rank, size):
        """Not every Gloo has the forms with lists."""
        self.start(rank, size)
        make = maker(rank, 9)
        output = make(1)
        dist.reduce_scatter(output, list(make(0, size).chunk(size)))
        assert_same(output, reduce_scatter_tensor(self.gloo, make, rank, size)[0])
        outputs = [make(1) for _ in range(size)]
        dist.all_to_all(outputs, list(make(0, size).chunk(size)))
        assert_same(torch.cat(outputs), all_to_all_single(self.gloo, make, rank, size)[0])

    @on_ranks(3)
    def test_uneven_lists(self, rank, size):
        """Gloo has none, so the answer is worked out here."""
        outputs = [torch.empty(5 * peer) for peer in range(size)]
        dist.all_gather(outputs, sample(rank, 5 * rank))
        assert_same(outputs, [sample(peer, 5 * peer) for peer in range(size)])
        dist.reduce_scatter(outputs[rank], [sample(rank, 5 * peer) for peer in range(size)])
        assert_same(outputs[rank], sum(sample(peer, 5 * rank) for peer in range(size)))

    @on_ranks(3)
    def test_bitwise_operations(self, rank, size):
        self.start(rank, size)
        for dtype in (*INTEGERS, torch.bool):
            for op in ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR:
                self.compare(all_reduce, maker(rank, 131, dtype), op)

    @on_ranks(3)
    def test_in_place(self, rank, size):
        """The part is a view of the whole, as in FSDP."""
        self.start(rank, size)
        make = maker(rank, 50_001)
        whole = make(1, size)
        dist.all_gather_into_tensor(whole, whole.chunk(size)[rank].copy_(make(0)))
        assert_same(whole, all_gather_into_tensor(self.gloo, make, rank, size)[0])
        whole = make(0, size)
        dist.reduce_scatter_tensor(whole.chunk(size)[rank], whole)
        assert_same(whole.chunk(size)[rank], reduce_scatter_tensor(self.gloo, make, rank, size)[0])
        whole = make(0, size)
        dist.all_to_all_single(whole, whole)
        assert_same(whole, all_to_all_single(self.gloo, make, rank, size)[0])

    @on_ranks(3)
    def test_sums_that_round_are_the_same_everywhere_and_every_time(self, rank, size):
        self.start(rank, size)
        for length in 100, 1_000_003:
            def make(_):
                return torch.randn(length, generator=torch.Generator().manual_seed(rank))
            first = all_reduce(None, make, rank, size)
            torch.testing.assert_close(first, all_reduce(self.gloo, make, rank, size))
            again = all_reduce(None, make, rank, size)
            dist.broadcast(again, 0, self.gloo)
            assert_same(again, first)
