"""The one error that wsimap raises for bad input."""

from collections.abc import Iterator
from contextlib import contextmanager


class WsimapError(Exception):
    """Input that wsimap refuses. Its message is one line: the file, the cause and the way out."""

    def __init__(self, subject: object, cause: str, way_out: str) -> None:
        super().__init__(subject, cause, way_out)

    def __str__(self) -> str:
        return " ".join("{}: {}. {}.".format(*self.args).splitlines())


@contextmanager
def refusing(
    subject: object,
    problem: str,
    way_out: str,
    errors: tuple[type[Exception], ...] = (OSError, ValueError),
    refusal: type[WsimapError] = WsimapError,
) -> Iterator[None]:
    """Turn a library's error into a refusal that keeps its reason."""
    try:
        yield
    except WsimapError:
        raise
    except errors as error:
        raise refusal(subject, f"{problem} ({_reason(error)})", way_out) from error


def _reason(error: Exception) -> str:
    from pydantic import ValidationError

    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return ": ".join(filter(None, (".".join(map(str, first["loc"])), first["msg"])))
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return str(error).strip().partition("\n")[0] or type(error).__name__
