"""What kernels are written with. Nothing outside this folder knows Numba's internals."""

from linalg.compiled.ahead import if_compiling
from linalg.compiled.garbage import not_collecting
from linalg.compiled.jit import helper, inline, kernel, macro, row_kernel
from linalg.compiled.simd import (
    EPSILON,
    Floats,
    Ints,
    Pack,
    aligned_zeros,
    fma,
    if_above,
    label_of,
    labelled,
    lane_numbers,
    largest,
    load,
    load_down,
    padded,
    prefetch,
    product_error,
    splat,
    square_root,
    store,
    total,
)  # fmt: skip
from linalg.compiled.target import LANES
from linalg.compiled.threads import one_thread, parallel_map, thread_count

__all__ = [
    "EPSILON", "LANES", "Floats", "Ints", "Pack", "aligned_zeros", "fma", "helper", "if_above",
    "if_compiling", "inline", "kernel", "label_of", "labelled", "lane_numbers", "largest", "load",
    "load_down", "macro", "not_collecting", "one_thread", "padded", "parallel_map", "prefetch",
    "product_error", "row_kernel", "splat", "square_root", "store", "thread_count", "total",
]  # fmt: skip
