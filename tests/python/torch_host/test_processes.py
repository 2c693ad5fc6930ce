"""Threads, workers, distributed training, and an interpreter without PyTorch."""

import gc
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import python, run_script
from torch_host.support import (
    F,
    assert_equal,
    nn,
    pt,
    randn,
    torch,
    train,
    volume_net,
    with_gradient,
)

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, /proc and lo")


@on_linux
@pytest.mark.parametrize("count", [1, 3])
def test_runs_on_as_many_of_pytorchs_threads_as_it_is_told(count):
    # The input comes from NumPy, so that poolfold is the first to need PyTorch's threads.
    script = f"""
        import os, numpy, torch, poolfold.torch as pt
        torch.set_num_threads({count})
        x = torch.from_numpy(numpy.ones((8, 8, 96, 96), "float32"))
        def new_threads(work):
            before = set(os.listdir("/proc/self/task"))
            work()
            return len(set(os.listdir("/proc/self/task")) - before)
        def ours():
            pt.max_pool2d(x, 3, 1)
            pt.fold(pt.unfold(x, 3), 96, 3)
        print(new_threads(ours), new_threads(x.exp))
    """
    assert run_script(script, POOLFOLD_NUM_THREADS="5").split() == [str(count - 1), "0"]


def test_many_threads_give_the_same_values():
    x, before = randn(4, 8, 96, 96).requires_grad_(), torch.get_num_threads()

    def results(ops):
        y, indices = ops.max_pool2d(x, 3, 1, return_indices=True)
        image = ops.fold(ops.unfold(y, 3), 94, 3)
        return image, indices, torch.autograd.grad(image, x, image)

    torch.set_num_threads(5)
    try:
        assert_equal(results(pt), results(F))
    finally:
        torch.set_num_threads(before)


def test_eight_callers_at_once():
    def pool_and_gradient(functions):
        return with_gradient(lambda x: functions.max_pool2d(x, 3, 2), randn(4, 16, 64, 64))

    expected = pool_and_gradient(F)
    with ThreadPoolExecutor(8) as callers:
        for results in callers.map(pool_and_gradient, [pt] * 32):
            assert_equal(results, expected)


@on_linux
def test_forked_data_loader_workers():
    images = randn(4, 16, 96, 96)
    # The parent has used its threads before the fork.
    expected = pt.max_pool2d(images, 3, 1)
    loader = torch.utils.data.DataLoader(
        images,
        batch_size=None,
        collate_fn=pt.MaxPool2d(3, 1),
        num_workers=2,
        multiprocessing_context="fork",
        timeout=120,
    )
    assert_equal(torch.stack(list(loader)), expected)


def train_as_one_of_two(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    rendezvous = Path(folder, "rendezvous").as_uri()
    torch.distributed.init_process_group("gloo", rendezvous, rank=rank, world_size=2)
    plain, accelerated = (nn.parallel.DistributedDataParallel(volume_net()) for _ in range(2))
    assert pt.accelerate(accelerated) == ["module.2", "module.4"]
    weights = [train(model, seed=100 * rank) for model in (plain, accelerated)]
    torch.save(weights, Path(folder, f"{rank}.pt"))
    # The models keep Gloo's threads alive, and one that frees a tensor at exit aborts the process.
    del plain, accelerated
    gc.collect()
    torch.distributed.destroy_process_group()


@on_linux
def test_distributed_data_parallel(tmp_path):
    torch.multiprocessing.spawn(train_as_one_of_two, (tmp_path,), nprocs=2)
    (plain, first), (_, second) = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    assert_equal(first, plain)
    assert_equal(first, second)
    assert not torch.equal(first["module.0.weight"], volume_net()[0].weight)


def test_without_pytorch_the_import_says_what_to_install():
    script = """
        import sys
        sys.modules["torch"] = None
        import poolfold
        try:
            import poolfold.torch
        except ImportError as error:
            print(error)
    """
    expected = 'poolfold.torch needs PyTorch 2.10 or later: pip install "torch>=2.10"'
    assert run_script(script) == expected


def test_verbose_lines_carry_the_public_names():
    script = """
import torch, poolfold.torch as pt
x = torch.ones(1, 2, 4, 4)
pt.max_pool1d(x[0], 2)
pt.max_pool3d(x, 1, return_indices=True)
pt.fold(pt.unfold(x, 2), 4, 2)
pt.max_pool2d(x.requires_grad_(), 2, return_indices=True)[0].sum().backward()
"""
    lines = python("-c", script, env={"POOLFOLD_VERBOSE": "1"}).stderr.splitlines()
    names = [line.split()[1] for line in lines if line.startswith("poolfold: ")]
    assert names == ["max_pool1d", "max_pool3d", "unfold", "fold", *["max_pool2d"] * 3]
