"""What Tenon raises, beside Python's own errors for malformed calls."""

from typing import Any, NamedTuple


class Error(Exception):
    """The base of the others."""


class Failure(NamedTuple):
    """A predicate that a request breaks."""

    predicate: str
    values: dict[str, int | str]
    owner: str
    file: str
    line: int
    column: int


class Refused(Error):
    """No route takes the request. `failures` says why."""

    def __init__(self, message: str, failures: tuple[Failure, ...] = ()) -> None:
        super().__init__(message)
        self.failures = failures


class SourceError(Error):
    """A source or a route file cannot be read, or has an error."""


class Fault(Error):
    """The simulator caught a bad access, a race or the like."""


class DeviceError(Error):
    """The GPU, its driver or NVRTC is missing, or has failed."""


class CheckpointError(Error):
    """A model's files are missing or damaged, or have a scheme that Tenon does not know."""


class Failed(Error, AssertionError):
    """`lint`, `check`, `sweep` or `bench` has a finding. `report` is all that it found."""

    def __init__(self, message: str, report: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.report = report or {}


_BY_STATUS: dict[int, type[BaseException]] = {
    2: ValueError,
    3: SourceError,
    4: DeviceError,
    7: DeviceError,
    8: Fault,
    9: MemoryError,
    11: KeyboardInterrupt,
}


def error_for(status: int, message: str, failures: list[tuple[Any, ...]]) -> BaseException:
    """The exception for a status of the C API."""
    if failures:
        return Refused(message, tuple(Failure(*each) for each in failures))
    return _BY_STATUS.get(status, Error)(message)
