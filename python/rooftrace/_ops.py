"""Ops and phases: what the launches of a program belong to."""

from __future__ import annotations

import contextlib
import functools
import inspect
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import ParamSpec, TypeVar

from rooftrace._cost import Precision
from rooftrace._native import encode, library, raw_cost

_P = ParamSpec("_P")
_R = TypeVar("_R")

_phase = ""


class Ticket:
    """The right to change an op's cost after it has ended, from any thread."""

    __slots__ = ("_number",)

    def __init__(self, number: int) -> None:
        self._number = number

    def amend(
        self,
        *,
        flops: float | None = None,
        bytes: float | None = None,
        precision: Precision | None = None,
    ) -> None:
        """Gives the op these figures. The others stay as they are."""
        library().ticket_amend(self._number, raw_cost(flops, bytes, precision))


class OpenOp:
    """One call of an op, inside its `with` block."""

    __slots__ = ("_token",)

    def __init__(self, token: int) -> None:
        self._token = token

    def set_cost(
        self,
        *,
        flops: float | None = None,
        bytes: float | None = None,
        precision: Precision | None = None,
    ) -> None:
        """Gives the call these figures. The others stay as they are."""
        library().op_set_cost(self._token, raw_cost(flops, bytes, precision))

    def attribute(self, key: str, value: object) -> None:
        """Adds text, such as a request's id, to the call's slice in Perfetto."""
        library().op_attribute(self._token, encode(key), encode(str(value)))

    def ticket(self) -> Ticket:
        """For a cost that is known only after the call has ended."""
        return Ticket(library().op_ticket(self._token))


class op:
    """Names the kernels that this thread launches in a `with` block or a decorated function.

    The cost is that of the op's own kernels, not of those in nested ops. Reports add up ops by
    name, and can split them by shape. An op can be used again, nested and shared by threads.
    """

    __slots__ = ("_arguments", "_tokens")

    def __init__(
        self,
        name: str,
        *,
        flops: float | None = None,
        bytes: float | None = None,
        precision: Precision | None = None,
        shape: str | Sequence[int] = "",
    ) -> None:
        if not isinstance(name, str):
            raise TypeError(f'an op\'s name is text, not {name!r}; write @rooftrace.op("name")')
        text = shape if isinstance(shape, str) else "x".join(map(str, shape))
        self._arguments = (encode(name), None, 0, encode(text), raw_cost(flops, bytes, precision))
        self._tokens: dict[int, list[int]] = {}

    def __enter__(self) -> OpenOp:
        token = library().op_begin_shaped(*self._arguments)
        self._tokens.setdefault(threading.get_ident(), []).append(token)
        return OpenOp(token)

    def __exit__(self, *_: object) -> None:
        thread = threading.get_ident()
        if thread not in self._tokens:
            # A generator was resumed on another thread.
            thread = next(iter(self._tokens))
        tokens = self._tokens[thread]
        library().op_end(tokens.pop())
        if not tokens:
            del self._tokens[thread]

    def __call__(self, function: Callable[_P, _R]) -> Callable[_P, _R]:
        if (
            inspect.iscoroutinefunction(function)
            or inspect.isgeneratorfunction(function)
            or inspect.isasyncgenfunction(function)
        ):
            raise TypeError(
                f"{function.__name__} can be suspended, and an op around it would take in other "
                "tasks' kernels; put `with rooftrace.op(...)` between its awaits or yields"
            )
        arguments = self._arguments

        @functools.wraps(function)
        def in_op(*args: _P.args, **kwargs: _P.kwargs) -> _R:
            native = library()
            token = native.op_begin_shaped(*arguments)
            try:
                return function(*args, **kwargs)
            finally:
                native.op_end(token)

        return in_op


def is_active() -> bool:
    """Whether an op would count now. If not, working out its cost can be skipped."""
    return bool(library().is_active())


def set_phase(name: str) -> None:
    """Labels what all threads launch from now on, such as `decode`. `""` is no phase."""
    global _phase
    library().set_phase(encode(name))
    _phase = name


@contextlib.contextmanager
def phase(name: str) -> Iterator[None]:
    """Sets the phase for a `with` block, and then the one before it again."""
    before = _phase
    set_phase(name)
    try:
        yield
    finally:
        set_phase(before)
