"""The libraries that have names. Each is a folder of three files:

__init__.py   `adapter`, an Adapter. It imports no library.
tensors.py    `Tensors`, a Framework. Users' own files run on it too.
operators.py  `backend`, a Backend, written as a user's file is.
"""

import importlib
import importlib.metadata
import importlib.util
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import Unsupported
from ..options import Option

WHICH_PYTHON = f"this is {sys.executable}; LPRUN_PYTHON names another interpreter"
_FOLDER = Path(__file__).parent


class Adapter(NamedTuple):
    modules: Sequence[str]
    """That must be installed."""
    distributions: Sequence[str]
    """Whose versions are reported, if they are installed."""
    options: Sequence[Option] = ()
    environment: Mapping[str, str] = {}
    """Set before any library is imported, to turn off its fallback to the processor."""

    def require_modules(self) -> None:
        for module in (*self.modules, "numpy"):
            if not importlib.util.find_spec(module):
                raise Unsupported(f"{module} is not installed ({WHICH_PYTHON})")

    def version(self) -> str:
        found = [
            (name, each.version)
            for name in self.distributions
            for each in list(importlib.metadata.distributions(name=name))[:1]
        ]
        others = "".join(f", {name} {version}" for name, version in found[1:])
        return found[0][1] + others if found else "unversioned"


def names() -> list[str]:
    return sorted(path.parent.name for path in _FOLDER.glob("*/operators.py"))


def load(name: str) -> Adapter:
    adapter: Adapter = importlib.import_module(f"{__name__}.{name}").adapter
    return adapter


def owner(path: str) -> str | None:
    """The adapter that a file belongs to."""
    folder = Path(path).resolve().parent
    return folder.name if folder.parent == _FOLDER.resolve() else None
