"""How kernels are compiled and cached."""

import gc
import hashlib
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba import types
from numba.core import codegen, compiler
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they run without reference counts, which are atomic and slow.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

# Numba checks only the file of the function that it caches, not those of its callees.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = hashlib.sha256(_SOURCES).hexdigest()[:8]


class _Unfinished(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into a kernel, and is optimised and emitted there, once."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._final_module.data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def stage(function: Function, inline: bool = False) -> Function:
    """Make a function callable from kernels.

    `njit` would make machine code of it alone, again inside each caller, and again for each
    constant argument. That takes twice as long.
    """

    @cache
    def lowered(arguments: tuple[Any, ...]) -> Any:
        flags, target = compiler.Flags(), cpu_target.target_context
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.error_model, flags.nrt, flags.forceinline = "numpy", False, inline
        library = _Unfinished(target.codegen(), function.__name__)
        return compiler.compile_extra(
            cpu_target.typing_context, target, function, arguments, None, flags, {}, library
        )

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return lowered(tuple(map(types.unliteral, arguments))).signature

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = lowered(signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, values)

    infer_global(function, types.Function(Typing))
    lower_builtin(function, types.VarArg(types.Any))(call)
    return function


def inlined(function: Function) -> Function:
    """A stage whose many arrays would cost more to pass than the work that it does."""
    return stage(function, inline=True)


def kernel(function: Callable[..., None], *arguments: Any) -> Callable[..., None]:
    """Compile for these argument types alone, or load from the cache."""
    function.__qualname__ = f"{function.__name__}_{_VERSION}"
    signature, collecting = types.none(*arguments), gc.isenabled()
    gc.disable()  # compiling makes millions of objects, and collections would add a fifth
    try:
        compiled = numba.njit(signature, cache=True, **_OPTIONS)(function)
    except (RuntimeError, OSError):  # no folder can hold the cache
        compiled = numba.njit(signature, **_OPTIONS)(function)
    finally:
        if collecting:
            gc.enable()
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
