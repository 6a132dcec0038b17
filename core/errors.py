"""Expected failures. Each message gives the cause and the remedy, and is shown without a traceback."""


class TomobenchError(Exception):
    """The base of every expected failure."""

    exit_status = 1


class InputError(TomobenchError, ValueError):
    """A file, option or argument cannot be used. Nothing was changed."""

    exit_status = 2


class LimitError(InputError):
    """A request is beyond what the bench file or a device allows."""


class RunError(TomobenchError):
    """A run had to stop. Its stored frames are safe."""


class DeviceError(RunError):
    """A device refused, faulted or did not answer."""


class LinkError(DeviceError):
    """The connection to a device timed out, dropped or carried nonsense."""


class ExposureSpoiled(DeviceError):
    """One exposure, frame or reading failed, and the device is ready to try again."""


class BeamStateUnknown(DeviceError):
    """The beam may be on, and the generator has not confirmed that it is off."""


class StorageError(RunError):
    """Frames cannot be written."""


def missing_extra(what: str, extra: str) -> InputError:
    """The error for an optional dependency that is not installed."""
    return InputError(f'{what} needs the "{extra}" extra. In the tomobench folder, run: pip install ".[{extra}]"')
