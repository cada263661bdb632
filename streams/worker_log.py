"""A worker's log: plain lines, without the same library error hundreds of times a second."""

import logging

_QUIET_S = 10.0


class _Throttle(logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self._last_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place = record.pathname, record.lineno
        if record.name != "borewise" and record.created < self._last_at.get(place, 0) + _QUIET_S:
            return False
        self._last_at[place] = record.created
        return True


def start_log(verbose: bool) -> None:
    handler = logging.StreamHandler()
    if not verbose:
        handler.addFilter(_Throttle())
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(name)s: %(message)s",
        level=logging.INFO if verbose else logging.ERROR,
        handlers=[handler],
    )
    logging.getLogger("borewise").setLevel(logging.DEBUG if verbose else logging.INFO)
