"""Reads the design axis from LandXML or from a coordinate list."""

from pathlib import Path

from storage.landxml import parse_landxml
from storage.logs.text import decode
from tunneling.alignment.axis import Axis
from tunneling.errors import BorewiseError

MOST_BYTES = 50_000_000


def read_axis(path: Path | str, name: str | None = None) -> Axis:
    """``name`` chooses among the alignments of a LandXML file."""
    path = Path(path)
    if path.stat().st_size > MOST_BYTES:
        raise BorewiseError(
            f"{path}: An axis file may have at most {MOST_BYTES // 10**6} MB. "
            "Export the alignment without surfaces."
        )
    if path.suffix.lower() not in (".xml", ".landxml"):
        if name is not None:
            raise BorewiseError(f"{path}: Only LandXML (.xml) has named alignments.")
        from storage.coordinate_list import read_coordinate_list  # Brings in Polars.

        return read_coordinate_list(path)
    try:
        return parse_landxml(decode(path.read_bytes()).lstrip(), name)
    except BorewiseError as error:
        raise BorewiseError(f"{path}: {error}") from error
