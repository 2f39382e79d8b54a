"""The process's devices, their log, and the guards against a fork and against two calls at once."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tensorpass import _native
from tensorpass._errors import ForkError, InputError

log = logging.getLogger("tensorpass")

_LOG_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING)

_devices: dict[str, _native.Device] = {}
_opening = threading.Lock()
_forked = False


def _after_fork() -> None:
    global _forked
    if _devices or _opening.locked():
        _forked = True
        _native.note_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def _refuse_if_forked() -> None:
    if _forked:
        raise ForkError(
            "this process was forked from one that had already run a pass or rendered, and drivers do not survive that"
            "\n  start workers with multiprocessing's 'spawn' or 'forkserver', or fork before the first run"
        )


def _open(name: str) -> _native.Device:
    with _opening:
        if name not in _devices:
            _devices[name] = _native.Device(name)
        return _devices[name]


class DeviceUser:
    """Gives one object's calls their turns on a device, which is opened by the first."""

    def __init__(self, name: str | None) -> None:
        self._name = name or ""
        self._lock = threading.RLock()
        self._busy = False

    @contextmanager
    def turn(self) -> Iterator[_native.Device]:
        _refuse_if_forked()  # first, since the lock may have been held at the fork
        with self._lock:
            if self._busy:
                raise InputError("a live pass called the pass or the renderer that is running it\n  give it another")
            device = _open(self._name)
            self._busy = True
            try:
                yield device
            finally:
                self._busy = False
                for level, message in device.take_log():
                    log.log(_LOG_LEVELS[level], "%s", message)
