"""Runs a function on several ranks. They are forked, because importing torch takes seconds."""

import faulthandler
import functools
import gc
import multiprocessing
import os
import sys
import tempfile
import traceback
import warnings
from datetime import timedelta

import torch
import torch.distributed as dist

import mrc  # noqa: F401

LIMIT_S = 120
PATIENT = timedelta(seconds=60)


def _rank(body, rank, size, store):
    faulthandler.dump_traceback_later(LIMIT_S, exit=True)
    warnings.simplefilter("ignore", FutureWarning)  # the older spellings are tested on purpose
    warnings.filterwarnings("ignore", ".*use of fork")  # and so is that
    torch.set_num_threads(1)
    os.environ.pop("MRC_ROUTES", None)
    os.environ.update(GLOO_SOCKET_IFNAME="lo", MRC_PLANES="127.0.0.1")
    try:
        dist.init_process_group("mrc", f"file://{store}", PATIENT, world_size=size, rank=rank)
        body(rank, size)
        if dist.is_initialized():
            dist.destroy_process_group()
    except BaseException:
        sys.exit(f"rank {rank} of {size}: {traceback.format_exc()}")


def on_ranks(*sizes, statuses={}):
    """Makes a test of method(self, rank, size). Ranks must end with status 0, or with that in `statuses`."""
    def decorate(method):
        @functools.wraps(method)
        def test(self):
            gc.freeze()  # or each rank would copy every page that has one of torch's objects
            for size in sizes:
                with self.subTest(size=size), tempfile.TemporaryDirectory() as folder:
                    ranks = [multiprocessing.get_context("fork").Process(
                        target=_rank, args=(functools.partial(method, self), rank, size, f"{folder}/store"))
                        for rank in range(size)]
                    for process in ranks:
                        process.start()
                    for process in ranks:
                        process.join()
                    self.assertEqual([process.exitcode for process in ranks],
                                     [statuses.get(rank, 0) for rank in range(size)])
        return test
    return decorate


def sample(seed, shape, dtype=torch.float32):
    """Small whole numbers: their sums and products are exact in every type, in whatever order."""
    low, high = {torch.uint8: (0, 4), torch.bool: (0, 2)}.get(dtype, (-2, 4))
    shape = (shape,) if isinstance(shape, int) else shape
    values = torch.randint(low, high, shape, generator=torch.Generator().manual_seed(seed))
    return torch.complex(values.float(), 1 - values.float()) if dtype.is_complex else values.to(dtype)


def assert_same(ours, theirs, what=""):
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0, msg=lambda text: f"{what}: {text}")
