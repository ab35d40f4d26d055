"""Errors that a user can fix."""

import errno

from sasya.core.terminal import make_printable


class SasyaError(Exception):
    """An error in the input or the environment. Its message names the cause and the fix."""


class PhotoError(SasyaError):
    """One file cannot be used. The message is the reason that `skipped.csv` gives for it."""


# A command prints these without a traceback.
USER_ERRORS = (SasyaError, OSError, MemoryError)


def format_error(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"Out of memory ({error}). Free some, or lower SASYA_WORKERS, and run again."
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk is full ({error}). Free some space and run again."
    return make_printable(str(error))
