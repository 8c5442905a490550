"""The worker process: loads an adapter or a user's file, and serves it."""

import faulthandler
import importlib
import importlib.util
import io
import json
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from . import abi, adapters
from .backend import Backend
from .errors import Unsupported
from .options import COMMON_OPTIONS

if TYPE_CHECKING:
    from .session import Session


def load_file(path: str) -> Backend:
    """Runs a user's file, whose siblings it may import, and finds its back end."""
    path = os.path.abspath(path)
    sys.path.insert(0, os.path.dirname(path))
    spec = importlib.util.spec_from_file_location("lprun_backend", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    names = vars(module)
    found = {each for each in names.values() if isinstance(each, Backend)}
    chosen = found.pop() if len(found) == 1 else names.get("backend")
    if not isinstance(chosen, Backend):
        raise Unsupported("it must make one lprun.Backend, or name one of them `backend`")
    if chosen.framework not in adapters.names():
        raise Unsupported(
            f"no framework {chosen.framework}; there are {', '.join(adapters.names())}"
        )
    return chosen


class Worker:
    """An adapter's library is imported only on opening, so that a listing is quick."""

    session: "Session"

    def __init__(self, path: str, settings: Sequence[str], only_lists: bool) -> None:
        adapter = adapters.owner(path)
        self.source = None if adapter else path
        self.backend = Backend(adapter, framework=adapter) if adapter else load_file(path)
        self.adapter = adapters.load(self.backend.framework)
        self.options = (*self.backend.options, *self.adapter.options, *COMMON_OPTIONS)
        self.settings = [setting.partition("=")[::2] for setting in settings]
        self.only_lists = only_lists

    def open(self, opened: abi.Session) -> int:
        try:
            self.adapter.require_modules()
            if not self.only_lists:
                self._open(opened)
            return abi.DONE
        except Unsupported as error:
            opened.message = abi.message(str(error))
            return abi.UNSUPPORTED

    def _open(self, opened: abi.Session) -> None:
        from .session import Session

        package = f"{adapters.__name__}.{self.backend.framework}"
        framework_module = importlib.import_module(f"{package}.tensors")
        sys.path.append(os.getcwd())
        for key, value in self.settings:
            if key == "import":
                importlib.import_module(value)
        backend = self.backend
        if not self.source:
            backend = importlib.import_module(f"{package}.operators").backend
        backend.settings.update({each.key: each.values[0] for each in self.options if each.values})
        backend.settings.update(self.settings)

        framework = framework_module.Tensors(backend.settings)
        departures = backend.profile() if callable(backend.profile) else backend.profile
        opened.device = abi.message(framework.device)
        opened.libraries = abi.strings(framework.libraries())
        opened.profile = json.dumps({"format": 1, "departures": departures}).encode()
        self.session = Session(backend, framework, self.source)


def main(library: str, arguments: Sequence[str]) -> int:
    command, path, *settings = arguments
    faulthandler.enable()  # a crash then names its line
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # a worker may be killed at any time
    for name in adapters.names():
        os.environ.update(adapters.load(name).environment)
    try:
        worker = Worker(path, settings, only_lists=command == "list")
    except Unsupported as error:
        return abi.refuse(library, str(error))
    except BaseException as error:
        abi.print_traceback(error)
        advice = f" ({adapters.WHICH_PYTHON})" if isinstance(error, ModuleNotFoundError) else ""
        return abi.refuse(library, f"{type(error).__name__}: {error}{advice}")

    backend = worker.backend
    own_version = "unversioned" if worker.source else worker.adapter.version()
    stages = (
        lambda call: worker.session.prepare(call),
        lambda call: worker.session.run(call),
        lambda call: worker.session.fetch(call),
    )
    version = str(backend.version or own_version)
    return abi.serve(library, backend.name, version, worker.options, settings, worker.open, stages)
