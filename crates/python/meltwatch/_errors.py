"""One exception class for each kind of error."""

from pathlib import Path

__all__ = [
    "AmbiguousInputError",
    "CancelledError",
    "CorruptDataError",
    "InvalidInputError",
    "InvalidParameterError",
    "IoError",
    "LimitExceededError",
    "MeltwatchError",
    "MissingDependencyError",
    "ModelMismatchError",
    "ShapeMismatchError",
    "UnsupportedFormatError",
]


class MeltwatchError(Exception):
    """The base class. `parameter` is the option that is invalid or that resolves the error, and `path` its file."""

    parameter: str | None = None
    path: Path | None = None


class InvalidParameterError(MeltwatchError, ValueError):
    """A parameter is out of range."""


class InvalidInputError(MeltwatchError, ValueError):
    """The data is well-formed but unusable for the operation, such as training labels of one class."""


class ShapeMismatchError(MeltwatchError, ValueError):
    """An array has the wrong shape, or the shapes or lengths of two inputs disagree."""


class UnsupportedFormatError(MeltwatchError):
    """The file format, or this variant of it, is not supported."""


class CorruptDataError(MeltwatchError):
    """The data is truncated or violates its format."""


class LimitExceededError(MeltwatchError):
    """The input exceeds a documented limit."""


class ModelMismatchError(MeltwatchError):
    """The model does not apply to the input."""


class MissingDependencyError(MeltwatchError):
    """An external program, such as ffmpeg, is not installed."""


class AmbiguousInputError(MeltwatchError):
    """The input has more than one interpretation. `parameter` names the option that selects one."""


class IoError(MeltwatchError, OSError):
    """Reading or writing failed, or would have replaced a file that meltwatch did not write."""


class CancelledError(MeltwatchError):
    """The operation was cancelled. Ctrl-C raises KeyboardInterrupt instead, and a callback its own exception."""
