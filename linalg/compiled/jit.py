"""How kernels are compiled and cached.

Kernels release the GIL and never allocate: their callers pass every buffer in. That spares
the reference counting that otherwise dominates short calls, and much compile time.
"""

import functools
import hashlib
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, codegen, compiler
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from linalg.compiled.garbage import not_collecting
from linalg.compiled.progress import watch
from linalg.compiled.target import TARGET

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_IMPORT = re.compile(rb"^(?:from|import) ([\w.]+)", re.MULTILINE)
_LIBRARY = __name__.partition(".")[0]


class _Cache(caching.FunctionCache):
    """A cache that costs no more than a compilation when it is damaged, or its disk is full."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own method first imports all that compiling needs, which takes a quarter second.
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, result)


def kernel(function: F) -> F:
    """Compile a function that Python calls, and cache it on disk where that is possible."""
    # Numba notices edits to the kernel's own file only. Its cache files are named after the
    # function, so a digest in the name keeps a kernel from running a stale callee, or code
    # that was compiled for another target.
    function.__qualname__ += "_" + _source_digest(function.__module__)
    compiled = numba.njit(function, **_OPTIONS)
    if not numba.config.DISABLE_JIT:
        watch(compiled)
        compiled.compile = not_collecting()(compiled.compile)  # a fifth of its time
        with suppress(RuntimeError):  # no cache folder is writable
            compiled._cache = _Cache(function)
    return cast(F, compiled)


def row_kernel(function: F) -> F:
    """A kernel whose first three arguments are the user's X, y and weights, as float64.

    They are typed read-only and strided, so that one compilation serves every memory layout.
    """
    compiled: Any = kernel(function)
    if numba.config.DISABLE_JIT:
        return function
    data = [numba.types.Array(numba.float64, ndim, "A", readonly=True) for ndim in (2, 1, 1)]
    entry_point = None

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        nonlocal entry_point
        if entry_point is None:
            entry_point = compiled.compile((*data, *map(numba.typeof, args[3:])))
        return entry_point(*args)

    return cast(F, call)


def helper(function: F) -> F:
    """Let kernels call a function. Called from Python, it runs as plain Python."""
    return _callee(function, forceinline=False)


def inline(function: F) -> F:
    """A helper that is small or hot enough to be pasted into its callers."""
    return _callee(function, forceinline=True)


def macro(function: F) -> F:
    """A helper that returns part of an array, which only one pasted in before typing may do."""
    return cast(F, numba.njit(function, inline="always", **_OPTIONS))


def declare(function: Any, signature_of: Callable[..., Any]) -> None:
    """Let kernels call `function` with any argument types for which there is a signature."""

    class Template(AbstractTemplate):
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return signature_of(*arguments)

    infer_global(function, numba.types.Function(Template))


class _LinkedOnly(codegen.JITCodeLibrary):
    """Code that stays as IR until a kernel links it in.

    Numba would optimise and assemble a helper on its own, and again in every helper above it,
    only to use the kernel's copy. That would add a third to the compile time.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _callee(function: F, **options: Any) -> F:
    @functools.cache
    def compiled(arguments: tuple[Any, ...]) -> Any:
        flags, context = compiler.Flags(), cpu_target.target_context
        cpu_target.options.parse_as_flags(flags, {"nopython": True, **options, **_OPTIONS})
        flags.no_compile = flags.no_cpython_wrapper = True
        library = _LinkedOnly(context.codegen(), function.__qualname__)
        return compiler.compile_extra(
            cpu_target.typing_context, context, function, arguments, None, flags, {}, library
        )

    # With literal types, there would be a copy for each constant that is passed.
    declare(function, lambda *kinds: compiled(tuple(map(numba.types.unliteral, kinds))).signature)

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = compiled(signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, values)

    lower_builtin(function, numba.types.VarArg(numba.types.Any))(call)
    return function


@functools.cache
def _source_digest(name: str) -> str:
    """A digest of the target, a module, and all it imports from its project, however nested."""
    root = os.path.join(Path(sys.modules[name].__file__ or "").parents[name.count(".")], "")
    digest, modules = hashlib.sha256(TARGET.encode()), [name]
    for module in modules:  # grows as it is read
        fingerprint, imported = _read_source(sys.modules[module].__file__ or "")
        digest.update(fingerprint)
        for other in imported:
            is_beside = getattr(sys.modules.get(other), "__file__", "") == f"{root}{other}.py"
            is_ours = is_beside or other.partition(".")[0] in (name.partition(".")[0], _LIBRARY)
            if is_ours and other in sys.modules and other not in modules:
                modules.append(other)
    return digest.hexdigest()[:8]


@functools.cache
def _read_source(path: str) -> tuple[bytes, list[str]]:
    """A file's digest, and the modules that it imports at its top level."""
    source = Path(path).read_bytes()
    return hashlib.sha256(source).digest(), [name.decode() for name in _IMPORT.findall(source)]
