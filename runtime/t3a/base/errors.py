"""The errors that t3a raises on purpose. Each message states the value, what was expected and the fix."""


class T3AError(Exception):
    """The base of every error below."""


class InputError(T3AError, ValueError):
    """An argument, a config or a user's table cannot be used."""


class FrameError(InputError):
    """A frame cannot be classified. Its camera's state is as it was."""


class ModelError(T3AError, ValueError):
    """A model folder is missing, damaged, or newer than this release."""


class DeviceError(T3AError, RuntimeError):
    """onnxruntime cannot run the model on the device, or at the precision, that was asked for."""


class StoreError(T3AError, RuntimeError):
    """A results folder cannot be read or written."""


class StoreBusyError(StoreError):
    """Another runtime holds the results folder's write lock."""


class StoreFullError(StoreError):
    """The disk is full. What was committed is intact."""
