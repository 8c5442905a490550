"""The three ways not to finish a call."""


class Unsupported(Exception):
    """The back end lacks this operator, format, layout, attribute or device: a skip."""


class Invalid(Exception):
    """The call makes no sense, and nothing was written: a refusal."""


class Failed(Exception):
    """Something broke. The case fails, and the worker is replaced."""


class BadResult(Exception):
    """A call returned something other than its result. The case fails, and the worker goes on."""
