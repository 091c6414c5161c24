"""Fork safety for objects that own threads, which a forked child does not inherit."""

import ctypes
import gc
import os
import threading
from collections.abc import Callable
from typing import Any, Literal
from weakref import WeakSet

from speechdx.errors import DeviceError


class PerProcess[Value]:
    """Holds the result of `factory()`.

    `after_fork` sets what `get` does in a forked child: "remake" calls `factory` again, "share"
    returns the parent's value, and "refuse" raises `DeviceError`.
    """

    def __init__(
        self,
        factory: Callable[[], Value],
        after_fork: Literal["remake", "share", "refuse"] = "remake",
    ) -> None:
        self._factory = factory
        self._after_fork = after_fork
        self._lock = threading.Lock()
        self._value: Value | None = factory()
        if after_fork != "share":
            _UNSHARED_INSTANCES.add(self)

    def get(self) -> Value:
        if self._value is not None:
            return self._value
        with self._lock:
            if self._value is None:
                if self._after_fork == "refuse":
                    raise DeviceError(
                        "A GPU cannot be used after a fork. Create the Screener in each worker, or "
                        "start the workers with multiprocessing's 'spawn'."
                    )
                self._value = self._factory()
            return self._value

    def discard_value(self) -> None:
        # Leak the value: its destructor would wait forever for threads that the child lacks.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._value))
        self._value = None
        self._lock = threading.Lock()


_UNSHARED_INSTANCES: WeakSet[PerProcess[Any]] = WeakSet()


def _discard_inherited_values() -> None:
    for instance in list(_UNSHARED_INSTANCES):
        instance.discard_value()
    # Never collect the parent's garbage: FFmpeg resamplers in it would also wait for threads.
    gc.freeze()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_discard_inherited_values)
