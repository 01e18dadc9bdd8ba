"""Errors and warnings that also have the built-in type that tsfresh raises in the same case."""

from tsclf.core.errors import InputError, TsclfWarning


class InputAssertionError(InputError, AssertionError):
    pass


class InputAttributeError(InputError, AttributeError):
    pass


class InputKeyError(InputError, KeyError):
    __str__ = InputError.__str__  # KeyError would quote the message.


class InputTypeError(InputError, TypeError):
    pass


class TsclfRuntimeWarning(TsclfWarning, RuntimeWarning):
    pass


def get_input_error_type(cause: Exception) -> type[InputError]:
    """Return the `InputError` that a handler for the built-in type of `cause` also catches."""
    error_types = (InputAssertionError, InputAttributeError, InputKeyError, InputTypeError)
    return next((cls for cls in error_types if isinstance(cause, cls.__bases__[1])), InputError)
