"""What mltrade raises, and what it warns with."""


class Error(Exception):
    """The base of all its errors. A message says what is wrong, where, and what to do."""


class ConfigurationError(Error, ValueError):
    """An option or an argument is unknown, out of range, or clashes with another."""


class DataError(Error, ValueError):
    """The bars or the exposures cannot be used as they are."""


class NumericalError(Error):
    """Training or a strategy gave a number that is not finite."""


class DeviceError(Error):
    """The device is missing, or has failed."""


class OutOfMemoryError(Error, MemoryError):
    """The run does not fit in the memory of the host or the device."""


class CheckpointError(Error):
    """A run, a study or a bundle is missing, unfinished or damaged."""


class StoppedError(Error):
    """A run was asked to stop, and has saved what it needs to go on."""


class RunWarning(UserWarning):
    """Something was mended or assumed, or a result should be read with care."""


# In the order of ml::ErrorKind.
BY_KIND: tuple[type[Error], ...] = (
    Error,
    ConfigurationError,
    DataError,
    DataError,
    NumericalError,
    DeviceError,
    OutOfMemoryError,
    CheckpointError,
    Error,
    StoppedError,
)
