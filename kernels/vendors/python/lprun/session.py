"""An opened back end: it takes calls through their stages, and says what an exception means."""

import functools
import os
import traceback
from collections.abc import Callable

from . import abi
from .backend import Backend
from .call import Call, Hint
from .errors import BadResult, Failed, Invalid, Unsupported
from .framework import Framework, Runnable
from .graph import Graph
from .program import read_program

_MOST_GRAPHS = 4096


class Session:
    def __init__(self, backend: Backend, framework: Framework, source: str | None) -> None:
        """`source` is the user's file, whose folder's lines are named in messages."""
        self.backend, self.framework = backend, framework
        self.folder = source and os.path.dirname(os.path.abspath(source))
        self.threads = 0
        self.graphs: dict[object, tuple[Graph, Runnable]] = {}
        self.call: Call | None = None
        self.traced_places: set[str] = set()
        self.prepare = functools.partial(self._attempt, self._prepare)
        self.run = functools.partial(self._attempt, self._run)
        self.fetch = functools.partial(self._attempt, self._fetch)

    def _prepare(self, call: abi.Call) -> None:
        if call.threads != self.threads:
            self.threads = call.threads
            self.framework.set_threads(call.threads)
        program = read_program(call.program)
        key = Graph.key(program)
        if key not in self.graphs:
            if len(self.graphs) == _MOST_GRAPHS:
                del self.graphs[next(iter(self.graphs))]
            graph = Graph(self.backend, self.framework, program)
            self.graphs[key] = graph, self.framework.compile(graph)
        self.call = Call(program, *self.graphs[key], call.hint)

    def _run(self, call: abi.Call) -> None:
        assert self.call
        call.seconds = self.call.run()

    def _fetch(self, _: abi.Call) -> None:
        assert self.call
        self.call.fetch()
        self.call = None

    def _attempt(self, stage: Callable[[abi.Call], object], call: abi.Call) -> int:
        try:
            stage(call)
            return abi.DONE
        except Exception as error:
            status = self._explain(error, call)
        # What a refused call wrote must show too.
        ended, self.call = self.call, None
        if status != abi.FAILED or call.is_unharmed:
            (ended or self.framework).finish()
        return status

    def _explain(self, error: Exception, call: abi.Call) -> int:
        meaning: type[Exception] | None = type(error)
        message = str(error)
        if meaning not in (Unsupported, Invalid, Failed, BadResult):
            meaning = self.framework.classify(error)
            message = f"{type(error).__name__}: {error}"
            if meaning is not Unsupported and call.hint == Hint.VALID:
                message = self._locate(error, is_refusal=meaning is Invalid) + message
        call.message = abi.message(message)
        call.is_unharmed = meaning is not Failed
        if meaning is Unsupported:
            return abi.UNSUPPORTED
        return abi.INVALID if meaning is Invalid else abi.FAILED

    def _locate(self, error: Exception, is_refusal: bool) -> str:
        """The user's own line, if one is involved. Prints the first traceback from each line."""
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if os.path.dirname(frame.filename) == self.folder]
        last = (own or frames)[-1]
        place = f"{os.path.basename(last.filename)}:{last.lineno}: "
        if (own or not is_refusal) and place not in self.traced_places:
            self.traced_places.add(place)
            abi.print_traceback(error)
        return place if own else ""
