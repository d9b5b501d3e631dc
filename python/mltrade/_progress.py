"""Runs a long call on a thread of its own, so that this one can show progress and take Ctrl-C."""

import atexit
import queue
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from tqdm import tqdm

from . import _core
from ._frames import warn
from .errors import StoppedError

T = TypeVar("T")


class _Display:
    def __init__(self, is_shown: bool) -> None:
        self._is_shown = is_shown
        self._bar: tqdm[Any] | None = None

    def note(self, text: str) -> None:
        if self._is_shown:
            tqdm.write(text, file=sys.stderr)

    def progress(self, steps: int, planned: int, best: float | None) -> None:
        if not self._is_shown:
            return
        if self._bar is None:
            self._bar = tqdm(total=planned, initial=steps, unit=" steps", unit_scale=True)
        self._bar.total = planned
        if best is not None:
            self._bar.set_postfix_str(f"best validation {best:+.4g}", refresh=False)
        self._bar.update(steps - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def watch(call: Callable[[_core.Watcher], T], progress: bool | None) -> T:
    """The call's result. On Ctrl-C the run saves its state, and KeyboardInterrupt follows."""
    if progress is None:
        progress = _is_in_notebook() or (sys.stderr is not None and sys.stderr.isatty())
    display = _Display(progress)
    events: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
    watcher = _core.Watcher(
        lambda text: events.put(partial(display.note, text)),
        lambda text: events.put(partial(warn, [text])),
        lambda *now: events.put(partial(display.progress, *now)),
    )
    result: Future[T] = Future()

    def work() -> None:
        try:
            result.set_result(call(watcher))
        except BaseException as failure:  # noqa: BLE001 - it is raised on the caller's thread
            result.set_exception(failure)
        finally:
            events.put(None)

    def finish() -> None:  # A daemon thread's run must not outlive the interpreter.
        watcher.stop()
        result.exception()

    threading.Thread(target=work, name="mltrade").start()
    atexit.register(finish)
    try:
        for show in iter(events.get, None):
            show()
    except BaseException as interrupt:
        watcher.stop()
        stopped = result.exception()
        if isinstance(interrupt, KeyboardInterrupt) and isinstance(stopped, StoppedError):
            raise KeyboardInterrupt(f"{stopped}, which here is resume=True") from None
        raise
    finally:
        display.close()
        if result.done():
            atexit.unregister(finish)
    return result.result()
