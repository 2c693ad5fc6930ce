"""Threads, forks, the GIL and the environment."""

import importlib.metadata
import os
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import poolfold
import reference
from support import assert_same, awkward, normal, python, refused, run_script

NO_THREAD_COUNT = {"POOLFOLD_NUM_THREADS": None, "OMP_NUM_THREADS": None}
THREAD_COUNT = "import poolfold; print(poolfold.get_num_threads(), poolfold.info()['num_threads'])"
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and CPU affinity")


def test_info():
    poolfold.set_num_threads(np.int64(3))
    info = poolfold.info()
    assert info["version"] == poolfold.__version__ == importlib.metadata.version("poolfold")
    assert info["num_threads"] == poolfold.get_num_threads() == 3
    assert info["isa"] in info["available_isas"]


@pytest.mark.parametrize(
    ("n", "kind", "expected"),
    [
        (0, ValueError, "a whole number from 1 to 4096"),
        (4097, ValueError, "a whole number from 1 to 4096"),
        (2**32 + 1, ValueError, "a value that fits int32"),
        (1.0, TypeError, "an int"),
    ],
)
def test_bad_thread_count(n, kind, expected):
    with refused(kind, f"set_num_threads: n is {n}; expected {expected}"):
        poolfold.set_num_threads(n)


@pytest.fixture(scope="module")
def large_calls():
    """(function, arguments, expected result), each large enough to be split across threads."""
    rng = np.random.default_rng(0)
    x = awkward(rng, (4, 96, 30, 41))
    y = reference.max_pool(x, 3, stride=2)
    grad, cols = normal(rng, y.shape), normal(rng, (4, 96 * 4, 29 * 40))
    return [
        (poolfold.max_pool, (x, 3, 2), y),
        (
            poolfold.max_pool_grad,
            (x, y, grad, 3, 2),
            reference.max_pool_grad(x, y, grad, 3, stride=2),
        ),
        (poolfold.unfold, (x, 2), reference.unfold(x, 2)),
        (poolfold.fold, (cols, (30, 41), 2), reference.fold(cols, (30, 41), 2)),
    ]


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_any_thread_count_gives_the_same_values(large_calls, threads):
    poolfold.set_num_threads(threads)
    for function, arguments, expected in large_calls:
        assert_same(function(*arguments), expected)


def test_many_callers_at_once(large_calls):
    def job(index):
        function, arguments, expected = large_calls[index % len(large_calls)]
        poolfold.set_num_threads(1 + index % 3)
        assert_same(function(*arguments), expected)

    with ThreadPoolExecutor(8) as callers:
        list(callers.map(job, range(32)))


def test_a_free_threaded_python_stays_without_its_gil():
    has_gil = run_script("""
        import sys, poolfold
        print(sys.version_info < (3, 13) or sys._is_gil_enabled())
    """)
    assert has_gil == str(not sysconfig.get_config_var("Py_GIL_DISABLED"))


def test_first_calls_of_each_kind_may_race():
    run_script("""
        import threading, ml_dtypes, numpy as np, poolfold
        from concurrent.futures import ThreadPoolExecutor

        start = threading.Barrier(8)

        def job(index):
            x = np.arange(8).astype(ml_dtypes.bfloat16).reshape(1, 1, 8)
            x = x.view(np.recarray) if index % 2 else x
            start.wait()
            results = [poolfold.max_pool(x, [2]) for _ in range(200)]
            assert all(y.dtype == x.dtype and y.tolist() == [[[1, 3, 5, 7]]] for y in results)

        with ThreadPoolExecutor(8) as callers:
            list(callers.map(job, range(8)))
    """)


def test_the_gil_is_released():
    x = np.ones((8, 16, 128, 128), "float32")
    seen = threading.Event()
    finished = []

    def compute():
        for _ in range(200):
            poolfold.max_pool(x, 3, 1)
            if seen.is_set():
                break
        finished.append(True)

    # With no forced switches, this thread runs again only when the other lets go of the GIL.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        worker = threading.Thread(target=compute)
        worker.start()
        ran_meanwhile = not finished
        seen.set()
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert ran_meanwhile


@needs_linux
def test_a_fork_amid_eight_callers_changes_no_result_and_the_child_starts_workers():
    script = """
        import os, signal, threading
        import numpy as np, poolfold

        x = np.random.default_rng(0).random((8, 16, 128, 128), np.float32)
        expected = x.reshape(8, 16, 64, 2, 64, 2).max(axis=(3, 5))
        poolfold.set_num_threads(3)
        poolfold.max_pool(x, 2)
        # Without the GIL, Python may leave an array locked in the child if a caller was using it.
        own_x, own_expected = x.copy(), expected.copy()
        started, done, verdicts = threading.Barrier(9), threading.Event(), []

        def keep_busy():
            right = True
            started.wait()
            while not done.is_set():
                right &= np.array_equal(poolfold.max_pool(x, 2), expected)
            verdicts.append(right)

        callers = [threading.Thread(target=keep_busy) for _ in range(8)]
        for caller in callers:
            caller.start()
        started.wait()
        for _ in range(5):
            if os.fork() == 0:
                signal.alarm(60)
                right = np.array_equal(poolfold.max_pool(own_x, 2), own_expected)
                os._exit(0 if right and len(os.listdir("/proc/self/task")) > 1 else 1)
            print(os.wait()[1])
        done.set()
        for caller in callers:
            caller.join()
        print(*verdicts)
    """
    assert run_script(script).split() == ["0"] * 5 + ["True"] * 8


def test_exit_while_daemon_threads_compute():
    script = """
        import threading, time
        import numpy as np, poolfold

        def forever(x):
            while True:
                poolfold.max_pool(x, 2)

        for size in (8, 16, 32, 64, 128, 256, 384, 512):
            x = np.ones((2, 2, size, size))
            threading.Thread(target=forever, args=[x], daemon=True).start()
        time.sleep(0.1)
        print("leaving")
    """
    assert run_script(script) == "leaving"


@pytest.mark.parametrize(
    ("env", "threads"),
    [
        ({"POOLFOLD_NUM_THREADS": "5", "OMP_NUM_THREADS": "3"}, 5),
        ({"OMP_NUM_THREADS": "3"}, 3),
        ({"POOLFOLD_NUM_THREADS": "", "OMP_NUM_THREADS": "3,2"}, 3),
    ],
)
def test_thread_count_from_the_environment(env, threads):
    assert run_script(THREAD_COUNT, **NO_THREAD_COUNT | env) == f"{threads} {threads}"


@needs_linux
def test_thread_count_follows_the_usable_cpus():
    confine = f"import os; os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}]); "
    assert run_script(confine + THREAD_COUNT, **NO_THREAD_COUNT) == "1 1"


@pytest.mark.parametrize("isa", poolfold.info()["available_isas"])
def test_instruction_set_from_the_environment(isa):
    done = python("-m", "poolfold", "demo", env={"POOLFOLD_ISA": isa})
    assert f"instruction set: {isa} " in done.stdout
    assert (done.returncode, done.stdout.count("exact")) == (0, 3)


@pytest.mark.parametrize("variable", ["POOLFOLD_NUM_THREADS", "POOLFOLD_ISA"])
def test_bad_environment_variable(variable):
    done = python("-m", "poolfold", "info", env={variable: "many"})
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert done.stderr.startswith(f'poolfold: {variable} is "many"; expected ')


def test_optional_packages_are_not_imported():
    script = """
        import sys
        import numpy as np, poolfold, poolfold._cli

        poolfold.max_pool(np.ones((1, 1, 4)).view(np.recarray), 2)
        print(sorted({"torch", "ml_dtypes"} & set(sys.modules)))
    """
    assert run_script(script) == "[]"
