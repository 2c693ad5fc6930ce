"""How the tests reach the CUDA path.

With a GPU that both PyTorch and poolfold can use, the tests that take `gpu` run on it. Otherwise
they run the same Python, binding and kernel sources on the host, over the stand-in runtime of
tests/cuda, with CPU tensors that claim to be CUDA tensors.
"""

import contextlib
import importlib.util
import os
import subprocess
import sys

import pytest

import poolfold
from poolfold import _core, _cuda
from support import ROOT

STREAM = 0x5EED0
TYPES = ["float32", "float16", "bfloat16"]
NO_GPU = poolfold.cuda_unavailable_reason()


@pytest.fixture(scope="session")
def on_host(torch, pytestconfig):
    nanobind = pytest.importorskip("nanobind", reason="nanobind builds the stand-in's module")
    build = pytestconfig.cache.mkdir("cuda_on_host")
    options = [f"-Dnanobind_DIR={nanobind.cmake_dir()}", f"-DPython_EXECUTABLE={sys.executable}"]
    options += ["-DPOOLFOLD_CUDA_ONLY=ON", "-DCMAKE_BUILD_TYPE=None"]
    subprocess.run(["cmake", "-S", ROOT, "-B", build, *options], check=True)
    subprocess.run(["cmake", "--build", build, "--target", "cuda_on_host"], check=True)
    (path,) = build.glob("tests/cuda/cuda_on_host.*so")
    return importlib.util.module_from_spec(
        importlib.util.spec_from_file_location("cuda_on_host", path)
    )


@pytest.fixture
def pretend(torch, monkeypatch):
    """A context in which every tensor claims to be a CUDA tensor. It lists the devices entered."""

    @contextlib.contextmanager
    def context():
        entered = []
        with monkeypatch.context() as patch:
            patch.setattr(torch.Tensor, "is_cuda", property(lambda _: True), raising=False)
            patch.setattr(torch.Tensor, "is_cpu", property(lambda _: False), raising=False)
            patch.setattr(torch.cuda, "device", lambda d: contextlib.nullcontext(entered.append(d)))
            patch.setattr(torch.cuda, "current_device", lambda: 0)
            patch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda _: STREAM, raising=False)
            yield entered

    return context


@pytest.fixture
def stand_in(on_host, monkeypatch):
    on_host.__spec__.loader.exec_module(on_host)
    monkeypatch.setattr(_core, "cuda", on_host)
    return on_host


def has_real_gpu(torch):
    """With POOLFOLD_TEST_REQUIRE_GPU=1, its lack is a failure."""
    reason = NO_GPU or (None if torch.cuda.is_available() else "PyTorch finds no GPU")
    if reason and os.environ.get("POOLFOLD_TEST_REQUIRE_GPU") == "1":
        pytest.fail(reason, pytrace=False)
    return reason is None


@pytest.fixture
def gpu(torch, request, pretend, monkeypatch):
    """Calls `f(*tensors)` on CUDA tensors, and returns its results and the number of launches."""
    real = has_real_gpu(torch)
    if not real:
        request.getfixturevalue("stand_in")
    launches = []

    def counted(*arguments, enqueue=_cuda.enqueue):
        launches.append(arguments[1])
        return enqueue(*arguments)

    monkeypatch.setattr(_cuda, "enqueue", counted)

    def run(f, *tensors):
        launches.clear()
        with contextlib.nullcontext() if real else pretend():
            results = f(*(tensor.to("cuda" if real else "cpu", copy=True) for tensor in tensors))
        return [result.cpu() for result in results], len(launches)

    return run


def values(torch, shape, dtype="float32"):
    """With many ties."""
    generator = torch.Generator().manual_seed(0)
    return (torch.randint(-9, 9, shape, generator=generator) / 7).to(getattr(torch, dtype))


def assert_as_on_the_cpu(torch, gpu, f, *tensors, launches=None):
    """Without a number of launches, there must be some."""
    results, count = gpu(f, *tensors)
    assert count > 0 if launches is None else count == launches
    expected = f(*(tensor.clone() for tensor in tensors))
    for result, wanted in zip(results, expected, strict=True):
        assert (result.dtype, result.stride()) == (wanted.dtype, wanted.stride())
        torch.testing.assert_close(result.double(), wanted.double(), rtol=0, atol=0)
