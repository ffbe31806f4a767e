"""Four packs at a time: enough independent sums to keep the multipliers busy."""

from linalg.jit import inline
from linalg.simd import Pack, fma


@inline
def fma_four(x: Pack, packs: tuple[Pack, ...], sums: tuple[Pack, ...]) -> tuple[Pack, ...]:
    return (
        fma(x, packs[0], sums[0]),
        fma(x, packs[1], sums[1]),
        fma(x, packs[2], sums[2]),
        fma(x, packs[3], sums[3]),
    )
