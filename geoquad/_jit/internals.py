"""All that we use of Numba's private parts: for faster kernels, shorter waits and a safe cache."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core import caching, codegen, compiler, serialize, typed_passes
from numba.core.runtime import rtsys

from geoquad._jit.indexing import Lowering

# They look for closures, array expressions and constant branches, which kernels do without.
_IDLE_PASSES = {"InlineClosureLikes", "NopythonRewrites", "InlineOverloads", "DeadBranchPrune"}


class _KernelLibrary(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """The passes over the whole module, which follow, do all that these would."""
        module.data_layout = self._codegen._data_layout


class _HelperLibrary(_KernelLibrary):
    """A helper is optimized as a part of each kernel, and needs no machine code of its own."""

    def _optimize_final_module(self) -> None: ...

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        return _Unloaded(self._codegen)


class _Unloaded:
    """The code generator of a library that is never loaded, and so has no globals to set."""

    def __init__(self, generator: Any) -> None:
        self._generator = generator

    def __getattr__(self, name: str) -> Any:
        return getattr(self._generator, name)

    def set_env(self, name: str, environment: Any) -> None: ...


class _Compiler(compiler.Compiler):
    def define_pipelines(self) -> list[Any]:
        state = self.state
        kind = _HelperLibrary if state.flags.no_cpython_wrapper else _KernelLibrary
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        [pipeline] = super().define_pipelines()
        pipeline.passes = [
            (Lowering if step is typed_passes.NativeLowering else step, description)
            for step, description in pipeline.passes
            if step.__name__ not in _IDLE_PASSES
        ]
        pipeline.finalize()
        return [pipeline]


_SHARED = {"no_cfunc_wrapper": True, "pipeline_class": _Compiler}
HELPER_OPTIONS = _SHARED | {"_nrt": False, "no_cpython_wrapper": True}


def kernel_options(allocates: bool) -> dict[str, Any]:
    return _SHARED | {"_nrt": allocates}


def _also_read_only(kind: Any) -> type:
    """One of Numba's ways to find the cache, for which a folder that has the kernel will do."""

    class Locator(kind):
        def __init__(self, function: Callable[..., object], file: str) -> None:
            super().__init__(function, file)
            self._name = function.__qualname__

        def ensure_cache_path(self) -> None:
            if not any(Path(self.get_cache_path()).glob(f"*.{self._name}-*.nbc")):
                super().ensure_cache_path()

        def get_source_stamp(self) -> str:
            """The name has a digest of the source. A file's time changes in a container image."""
            return self._name

    return Locator


class _Checksummed(caching.CompileResultCacheImpl):
    """LLVM would run damaged machine code as it is. zlib notices the damage."""

    _locator_classes = tuple(map(_also_read_only, caching.CacheImpl._locator_classes))

    def reduce(self, result: Any) -> bytes:
        return zlib.compress(serialize.dumps(super().reduce(result)), 1)

    def rebuild(self, context: Any, payload: bytes) -> Any:
        return super().rebuild(context, pickle.loads(zlib.decompress(payload)))


class _Cache(caching.FunctionCache):
    """What cannot be loaded is compiled again, and what cannot be saved is not."""

    _impl_class = _Checksummed

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would set up its whole compiler here, which takes longer than all the loading.
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:  # unpickling raises all kinds
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):  # it reads the index first, which may be damaged and read-only
            super().save_overload(signature, result)


def enable_caching(dispatcher: Any) -> None:
    dispatcher._cache = _Cache(dispatcher.py_func)
