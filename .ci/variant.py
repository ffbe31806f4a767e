"""Fails unless kernels compile as the named variant, judging by what they compute."""

import sys

from linalg.compiled import fma, kernel, largest, splat, total


@kernel
def probe(x: float) -> tuple[float, float]:
    return total(splat(1.0)), largest(fma(splat(x), x, -1.0))


lanes, excess = probe(1 + 2.0**-30)
is_fused = excess != 2.0**-29  # rounding the square first loses its last term, 2⁻⁶⁰
print(f"{sys.argv[1]}: {lanes:.0f} lanes, {'with' if is_fused else 'without'} fused multiply-add")
if not {"eight-lanes": lanes == 8, "no-fma": not is_fused}[sys.argv[1]]:
    sys.exit("The variant is not in effect.")
