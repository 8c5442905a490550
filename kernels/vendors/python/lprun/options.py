"""The keys of `--backend NAME,KEY=VALUE`."""

from collections.abc import Sequence
from typing import NamedTuple


class Option(NamedTuple):
    """If it lists values, lprun refuses any other, and the first is the default."""

    key: str
    help: str
    values: Sequence[str] = ()


COMMON_OPTIONS = (
    Option("device", "a device, by the framework's name for it"),
    Option("import", "a module to import first, such as one that registers the device"),
)
