"""Child interpreters under a cap on memory and time."""

import sys

import pytest

from support import run_script

needs_caps = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and RLIMIT_AS")

# The cap on time counts the processor's, which a busy machine does not stretch.
PRELUDE = """
import resource, signal, sys
import numpy as np, poolfold
from poolfold import *
from poolfold._cli import main
from poolfold.ops import *

def memory(kind):
    lines = (line.split() for line in open("/proc/self/status"))
    return next(int(words[1]) << 10 for words in lines if words[0] == kind + ":")

def leave_free(spare):
    resource.setrlimit(resource.RLIMIT_AS, (memory("VmSize") + spare, resource.RLIM_INFINITY))

def lift_cap():
    resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)

def allow_seconds(seconds):
    signal.setitimer(signal.ITIMER_PROF, seconds)

def ones(*shape):
    return np.ones(shape, np.float32)

def broadcast(*shape):
    return np.broadcast_to(np.float32(1), shape)

x = ones(1, 1, 4, 4)
photo = np.arange(2.0**16, dtype=np.float32).reshape(1, 1, 256, 256)
volume = ones(1, 2, 2, 2, 1)
cols = ones(1, 4, 9)
MODEL = {"backend": "ascend-model"}
"""


def run_capped(statements, setup="", then="", **env):
    """What `statements` print within 256 MiB and a second. `then` shows that calls still work."""
    steps = ["leave_free(256 << 20)", "allow_seconds(1)", statements, "allow_seconds(0)", then]
    return run_script("\n".join([PRELUDE, setup, *steps]), **env)
