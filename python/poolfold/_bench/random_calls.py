"""Seeded ordinary calls, such as a model might make of PyTorch's pooling, fold and unfold."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random

from poolfold._bench.cases import Case, adaptive_case

FLOATS = ("float32", "float16", "bfloat16", "float64")
INTEGERS = ("uint8", "int8", "int16", "uint16", "int32", "int64")

# Of a call's image or its windows' taps, whichever has more. PyTorch's time goes by that count.
_LEAST_ELEMENTS, MOST_ELEMENTS = 2**15, 2**23
_CHANNELS = (1, 1, 3, 3, 8, 16, 32, 64, 64, 128, 256, 512, 1024, 2048)
_SHARES = {
    "max_pool": 14,
    "fold": 3,
    "unfold": 3,
    "avg_pool": 6,
    "adaptive_avg_pool": 3,
    "adaptive_max_pool": 2,
}
_LONGEST_GLOBAL = {1: 4096, 2: 56, 3: 14}
_LONGEST_KERNEL = {1: 512, 2: 31, 3: 9}


@dataclass(frozen=True)
class Call:
    case: Case  # whose name is the kind of window: small, long, global or adaptive
    dtype: str
    ceil_mode: bool = False
    indices: bool = False
    training: bool = False  # forward, then backward
    nan: float = 0  # the share of the input that is NaN

    @property
    def function(self) -> str:
        return self.case.torch_function

    @property
    def elements(self) -> int:
        return max(math.prod(self.case.shape), math.prod(self.case.columns_shape))

    @property
    def may_be_refused(self) -> bool:
        """PyTorch lacks some integer types in some ranks and layouts, and 16-bit avg_pool3d."""
        is_narrow = self.dtype in ("float16", "bfloat16")
        return self.dtype in INTEGERS or (is_narrow and self.function == "avg_pool3d")

    def kinds(self) -> list[str]:
        """The groups of the summary to which it belongs."""
        case = self.case
        wanted = {
            f"channels {case.layout}": case.pools,
            "stride 1": max(case.stride) == 1 and not case.output_size,
            "windows apart": any(s > k for s, k in zip(case.stride, case.kernel, strict=True)),
            "padded": any(case.pad),
            "dilated": max(case.dilation) > 1,
            "indices": self.indices,
            "training": self.training,
            "NaN": self.nan > 0,
        }
        window = f"{case.name} {'window' if case.pools else 'kernel of fold or unfold'}"
        return [self.function, window, self.dtype, *(kind for kind, has in wanted.items() if has)]

    def __str__(self) -> str:
        case = self.case
        window = {"k": case.kernel, "s": case.stride, "p": case.pad, "d": case.dilation}
        if case.output_size:
            window = {"output_size": case.output_size}
        words = [self.function, self.dtype, "x".join(map(str, case.shape))]
        words += [f"{name}={'x'.join(map(str, sizes))}" for name, sizes in window.items()]
        flags = {
            "channels_last": case.channels_last,
            "count_include_pad=False": not case.count_include_pad,
            "ceil_mode": self.ceil_mode,
            "indices": self.indices,
            "training": self.training,
            f"nan={self.nan}": self.nan > 0,
        }
        return " ".join(words + [flag for flag, has in flags.items() if has])


def _spread(random: Random, low: float, high: float) -> int:
    """Evenly over the orders of magnitude."""
    return round(math.exp(random.uniform(math.log(low), math.log(max(low, high)))))


def _kernel(random: Random, op: str, window: str, rank: int) -> tuple[int, ...]:
    pools = op.endswith("_pool")
    if window == "global":
        size = random.choice((7, _spread(random, 4, _LONGEST_GLOBAL[rank])))
    elif window == "small":
        size = random.choice((2, 2, 3, 3, 3, 4, 5))
    elif pools:
        size = _spread(random, 6, _LONGEST_KERNEL[rank])
    elif rank == 1:  # frames of audio
        size = random.choice((1024, 16000, 44100, *(_spread(random, 16, n) for n in (512, 48000))))
    else:
        size = random.choice((7, 8, 16, 32, 64, _spread(random, 6, 64)))
    if rank > 1 and random.random() < 0.2:
        return tuple(random.sample([size, 1, random.choice((1, 2, 3, size))][:rank], rank))
    return (size,) * rank


def _case(random: Random, op: str, window: str, rank: int) -> Case:
    """Channels, then the image, then the batch take their share of a drawn number of elements."""
    kernel = _kernel(random, op, window, rank)
    slides = window != "global"
    step = random.choice((1, 1, 2, *(max(1, max(kernel) // parts) for parts in (1, 1, 2, 4))))
    stride = tuple(min(step, size) for size in kernel) if slides else kernel
    if window == "small" and random.random() < 0.08:  # windows apart, as in subsampling
        stride = tuple(size * random.choice((1, 1, 2, 3)) if size > 1 else 1 for size in kernel)
        kernel = tuple(max(1, size - 1) for size in kernel)
    dilates = slides and op != "avg_pool"  # PyTorch's averages take no dilation.
    gap = random.choice((2, 2, 3, 4)) if dilates and random.random() < 0.12 else 1
    dilation = tuple(gap if size > 1 else 1 for size in kernel)
    padded = slides and random.random() < (0.15 if stride == kernel else 0.6)
    pad = tuple((size - 1) // 2 if padded else 0 for size in kernel)

    room = _spread(random, _LEAST_ELEMENTS, MOST_ELEMENTS) / math.prod(kernel)
    counts = (*_CHANNELS, _spread(random, 2, 400), _spread(random, 2, 400))
    channels = random.choice([n for n in counts if n == 1 or n * (3**rank if slides else 1) < room])
    room /= channels
    side = room ** (1 / rank)
    across = _spread(random, max(min(side, 3), (room / 128) ** (1 / rank)), side) if slides else 1
    extents = []
    for size, jump, apart, margin in zip(kernel, stride, dilation, pad, strict=True):
        span = apart * (size - 1) + 1
        windows = max(1, round(across * random.choice((1, 1, 1, 0.75, 1.33))))
        spare = random.choice((0, random.randrange(jump))) if slides else 0
        extents.append(max(span, (windows - 1) * jump + span - 2 * margin + spare))
    batch = min(256, max(1, int(room / max(1, across) ** rank)))
    shape = (batch, channels, *extents)
    return Case(window, op, shape, kernel, stride, pad, dilation)


def _adaptive(random: Random, op: str, rank: int) -> Case:
    """Global windows, a few bins as in a pyramid, or a resizing, which may also enlarge."""
    if random.random() < 0.4:
        return adaptive_case("global", op, _case(random, op, "global", rank).shape, (1,) * rank)
    shape = _case(random, op, "small", rank).shape
    bins, scale = random.choice((2, 3, 4, 6, 7)), random.choice((0.25, 0.4, 0.5, 0.75, 1.5))
    resized = tuple(math.ceil(n * scale) for n in shape[2:])
    return adaptive_case("adaptive", op, shape, random.choice(((bins,) * rank, resized)))


def _pooling_case(random: Random, op: str) -> Case:
    window = random.choices(("small", "long", "global"), (5, 3, 2))[0]
    rank = random.choices((1, 2, 3), (3, 5, 2))[0]
    if op.startswith("adaptive"):
        return _adaptive(random, op, rank)
    case = _case(random, op, window, rank)
    if case.averages:
        return replace(case, count_include_pad=random.random() < 0.6)
    return case


def _pooling(random: Random, op: str) -> Call:
    case = _pooling_case(random, op)
    integers = 5 if op == "max_pool" else 0  # PyTorch's other poolings are for floats.
    dtype = random.choice(random.choices((FLOATS[:1], FLOATS[1:], INTEGERS), (9, 6, integers))[0])
    is_float, selects = dtype in FLOATS, not case.averages
    return Call(
        replace(case, channels_last=case.shape[1] > 1 and random.random() < 0.45),
        dtype,
        ceil_mode=case.name in ("small", "long") and random.random() < 0.12,
        indices=selects and random.random() < 0.25,
        training=is_float and random.random() < 0.35,
        nan=random.choice((0.0001, 0.01, 0.3))
        if is_float and selects and random.random() < 0.2
        else 0,
    )


def _columns(random: Random, op: str) -> Call:
    rank = random.choice((1, 2, 2))
    case = _case(random, op, random.choice(("small", "long")), rank)
    last = op == "unfold" and rank == 2 and case.shape[1] > 1 and random.random() < 0.2
    return Call(
        replace(case.with_two_axes(), channels_last=last),
        random.choice(random.choices((FLOATS[:1], FLOATS[1:]), (3, 2))[0]),
        training=random.random() < 0.2,
    )


def candidates(seed: int, number: int) -> Iterator[Call]:
    """Calls without end for one place in a sweep, which takes the first that PyTorch can run."""
    random = Random(f"{seed} {number}")
    while True:
        op = random.choices(list(_SHARES), list(_SHARES.values()))[0]
        call = _pooling(random, op) if op.endswith("_pool") else _columns(random, op)
        if call.elements <= MOST_ELEMENTS:
            yield call
