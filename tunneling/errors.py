"""Errors whose message is meant for the user, and is shown without a traceback."""


class BorewiseError(Exception):
    """The message names the cause and, where there is one, the fix."""


class NotEnoughDataError(BorewiseError):
    """A model cannot be trained or scored yet. The message says what is missing."""
