"""A back end as its author declares it: a framework, a profile, and functions by operator."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from .options import Option

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)
Departures = Sequence[Mapping[str, Any]]


class Kernel(NamedTuple):
    function: Function
    formats: frozenset[str] | None
    parameters: Mapping[str, inspect.Parameter]


class Backend:
    """Functions that take and return the tensors of `framework`.

    `profile` is the list of departures, as in a profile file, or a function that returns it once
    `settings` is known. `device` is the default of the option of that name.
    """

    def __init__(
        self,
        name: str,
        version: str | None = None,
        *,
        framework: str = "numpy",
        device: str = "cpu",
        profile: Departures | Callable[[], Departures] = (),
        options: Sequence[Option] = (),
    ) -> None:
        self.name = name
        self.version = version
        self.framework = framework
        self.profile = profile
        self.options = options
        self.settings: dict[str, str] = {"device": device}
        """The value of each option, before any function is called."""
        self.kernels: dict[tuple[str, bool], list[Kernel]] = {}
        """By operator, and whether they are its gradient."""

    def operator(self, name: str, formats: Iterable[str] | None = None) -> Callable[[F], F]:
        """Registers a function of the operands, for all formats or for these of the first.

        Its other parameters name the attributes that it knows; a call with any other is skipped.
        `dtype` gets the result's type, and `out` a tensor to write into.
        """
        return self._register(name, False, formats)

    def gradient(self, name: str, formats: Iterable[str] | None = None) -> Callable[[F], F]:
        """Registers a function to use in place of autograd.

        It takes the upstream value, then as `operator`, and returns a gradient for each operand.
        """
        return self._register(name, True, formats)

    def _register(
        self, name: str, is_gradient: bool, formats: Iterable[str] | None
    ) -> Callable[[F], F]:
        if not isinstance(name, str):
            raise TypeError('name the operator, as in @backend.operator("add")')
        chosen = frozenset([formats] if isinstance(formats, str) else formats or ())

        def register(function: F) -> F:
            parameters = inspect.signature(function).parameters
            kernel = Kernel(function, None if formats is None else chosen, parameters)
            self.kernels.setdefault((name, is_gradient), []).append(kernel)
            return function

        return register
