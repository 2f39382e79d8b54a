"""The package's exceptions. A message's first line names the cause, and indented lines give the remedy."""


class Error(Exception):
    """The base of them all."""


class InputError(Error, ValueError):
    """A file, an array or an argument is missing or wrong."""


class UnsupportedError(Error):
    """The model is valid, but no listed back end can run it."""


class UnavailableError(Error):
    """A driver, a library or a feature of the device is missing."""


class OutOfMemoryError(Error, MemoryError):
    """The host or the device has too little memory."""


class DeviceError(Error):
    """The GPU faulted."""


class ForkError(Error):
    """This process was forked from one that had opened a device."""


class ExportError(Error):
    """A module could not be exported, or the export does not give the module's results."""
