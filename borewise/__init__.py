"""Streaming analytics for tunnel boring machines. docs/python.md shows these names in use."""

from typing import TYPE_CHECKING, Any

__all__ = ["BorewiseError", "Pipeline", "load_site", "query", "read_log"]

if TYPE_CHECKING:
    from borewise.api import BorewiseError, Pipeline, load_site, query, read_log
else:

    def __getattr__(name: str) -> Any:
        """The API loads on first use, which keeps the command line quick to start."""
        if name not in __all__:
            raise AttributeError(f"module 'borewise' has no attribute {name!r}")
        from borewise import api

        return getattr(api, name)
