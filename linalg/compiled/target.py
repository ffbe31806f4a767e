"""What kernels are compiled for: a processor, and a number of lanes in a pack."""

import os

from llvmlite import binding
from numba import config


def _lanes(features: str) -> int:
    """OLSKIT_LANES may force either width on any processor, as LLVM splits wide vectors."""
    lanes = os.environ.get("OLSKIT_LANES") or ("8" if "+avx512f" in features else "4")
    if lanes not in ("4", "8"):
        raise ValueError(f"OLSKIT_LANES must be 4 or 8, not {lanes!r}")
    return int(lanes)


_FEATURES = config.CPU_FEATURES
if _FEATURES is None:  # it is empty for a generic processor
    _FEATURES = binding.get_host_cpu_features().flatten()
LANES = _lanes(_FEATURES)
TARGET = f"{config.CPU_NAME or binding.get_host_cpu_name()} {_FEATURES} {LANES}"
