"""A user's code that the library calls."""

from collections.abc import Iterator
from contextlib import contextmanager

from .errors import Error


class Failures:
    """The library turns an exception into its own error. This gives the user the original back."""

    def __init__(self) -> None:
        self._first: BaseException | None = None

    @contextmanager
    def noted(self) -> Iterator[None]:
        """Around the user's code."""
        try:
            yield
        except BaseException as failure:
            self._first = self._first or failure
            raise

    @contextmanager
    def raised(self) -> Iterator[None]:
        """Around the library's call."""
        try:
            yield
        except Error:
            if self._first is None:
                raise
        if self._first is not None:
            raise self._first
