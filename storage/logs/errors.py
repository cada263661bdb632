"""Faults of a file that a folder's reader may pass over."""

from tunneling.errors import BorewiseError


class DamagedFileError(BorewiseError):
    """Also what a file looks like while it is still being copied."""


class NotALogError(BorewiseError):
    """Something else that lies in a folder of logs."""
