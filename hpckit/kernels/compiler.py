"""Compile kernels with Numba and keep the machine code between runs.

Numba's own cache fails at import on a read-only install, serves stale code after a callee in
another file changes, and numbers its files without locking. Here each compiled function is one
checksummed file, named after all that shapes it and put in place by an atomic rename. A file that
is missing, damaged or unwritable costs a compilation and nothing else.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.codegen import get_host_cpu_features
from numba.core.compiler import CompileResult

CPU_FEATURES: list[str] = (
    get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
).split(",")

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first use: serial, free of the GIL, and allocating nothing."""
    # Numba tells a closure's variants apart by a count within one process. Two that were cached by
    # different processes could share a symbol, and the first to load would then stand in for both.
    if function.__closure__:
        variant = hashlib.sha256(repr(_identity(function)).encode()).hexdigest()
        function.__qualname__ += f"_{variant[:16]}"
    dispatcher = numba.njit(nogil=True, error_model="numpy", _nrt=False, **options)(function)
    dispatcher._cache = _MachineCodeCache(function)
    return dispatcher


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a piece of a kernel, to be pasted into its callers with their constants."""
    return numba.njit(inline="always")(function)


def cache_folder() -> Path:
    return Path(os.environ.get("HPCKIT_CACHE_DIR") or platformdirs.user_cache_dir("hpckit"))


@functools.cache
def _toolchain() -> str:
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    return hashlib.sha256(repr((sources, versions, settings)).encode()).hexdigest()


def _identity(function: Callable[..., Any]) -> tuple:
    """A function's name and the constants that it closes over, which may be other kernels."""
    constants = (cell.cell_contents for cell in function.__closure__ or ())
    named = [_identity(item.py_func) if hasattr(item, "py_func") else item for item in constants]
    return function.__module__, function.__qualname__, named


class _MachineCodeCache(NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _path(self, signature: Any, codegen: Any) -> Path:
        key = repr((_toolchain(), codegen.magic_tuple(), _identity(self._function), str(signature)))
        return cache_folder() / hashlib.sha256(key.encode()).hexdigest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            with self._path(signature, context.codegen()).open("rb") as file:
                # The file is code: never run one that another user put there.
                if os.fstat(file.fileno()).st_uid != os.getuid():
                    return None
                checksum, payload = file.read(_CHECKSUM_BYTES), file.read()
        except OSError:
            return None
        if checksum != hashlib.sha256(payload).digest():
            return None
        return CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        path, payload = self._path(signature, result.codegen), serialize.dumps(result._reduce())
        with contextlib.suppress(OSError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent) as file:
                file.write(hashlib.sha256(payload).digest() + payload)
                file.flush()
                os.replace(file.name, path)
