"""How kernels are compiled and cached."""

import hashlib
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba import types

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they run without reference counts, which are atomic and slow.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

# Numba checks only the file of the function that it caches, not those of its callees.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = hashlib.sha256(_SOURCES).hexdigest()[:8]


def stage(function: Function) -> Function:
    """Make a function callable from kernels, and from kernels only."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A stage whose many arrays would cost more to pass than the work that it does."""
    options = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(**options)(function))


def kernel(function: Callable[..., None], *arguments: Any) -> Callable[..., None]:
    """Compile for these argument types alone, or load from the cache."""
    function.__qualname__ = f"{function.__name__}_{_VERSION}"
    signature = types.none(*arguments)
    try:
        compiled = numba.njit(signature, cache=True, **_OPTIONS)(function)
    except (RuntimeError, OSError):  # no folder can hold the cache
        compiled = numba.njit(signature, **_OPTIONS)(function)
    return cast(Callable[..., None], compiled)


def once(build: Function) -> Function:
    """Build each kernel one time, even if several threads ask for it at once."""
    built, lock = cache(build), threading.Lock()

    def get(*arguments: Any) -> Any:
        with lock:
            return built(*arguments)

    return cast(Function, get)


def given(dtype: Any, ndim: int) -> Any:
    """The type of a caller's array. It admits any strides, so that one kernel serves them all."""
    return types.Array(numba.from_dtype(dtype), ndim, "A", readonly=True, aligned=False)


def owned(dtype: Any, ndim: int) -> Any:
    """The type of a contiguous array that was made for the kernel."""
    return types.Array(numba.from_dtype(dtype), ndim, "C")
