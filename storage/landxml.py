"""Reads an alignment from LandXML 1.2."""

import cmath
import io
import math
from collections.abc import Iterator
from xml.etree.ElementTree import Element as Node
from xml.etree.ElementTree import ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse
from msgspec.structs import replace

from tunneling.alignment.axis import Axis, Equation
from tunneling.alignment.plan import LARGEST_M, Element
from tunneling.alignment.profile import Vertex, slopes_through
from tunneling.errors import BorewiseError

MOST_DEPTH = 50
#: Of units, named points and alignments. Surfaces and the like are passed over.
MOST_NODES = 500_000
_KEPT = ("Units", "CgPoints", "Alignments")
#: An element may end this far from its stated end, and the next start this far from there.
_MOST_MISS_M = 0.02
_METERS = {
    "meter": 1.0,
    "millimeter": 0.001,
    "centimeter": 0.01,
    "kilometer": 1000.0,
    "foot": 0.3048,
    "feet": 0.3048,
    "ussurveyfoot": 1200 / 3937,
    "inch": 0.0254,
    "mile": 1609.344,
    "miles": 1609.344,
}


def parse_landxml(text: str, name: str | None) -> Axis:
    root = _tree(text)
    alignment = _choose(root.findall("Alignments/Alignment"), name)
    try:
        return _Reader(root).axis(alignment)
    except BorewiseError as error:
        raise BorewiseError(f"In the alignment {alignment.get('name')!r}, {error}.") from error


def _tree(text: str) -> Node:
    """The parts that are needed, without namespaces."""
    path: list[Node] = []
    kept = 0
    try:
        for event, node in iterparse(io.StringIO(text), ("start", "end")):
            if event == "start":
                node.tag = node.tag.rpartition("}")[2]
                path.append(node)
                kept += len(path) > 1 and path[1].tag in _KEPT
                if len(path) > MOST_DEPTH:
                    raise BorewiseError(f"It is nested more than {MOST_DEPTH} deep.")
                if kept > MOST_NODES:
                    raise BorewiseError(f"It has more than {MOST_NODES:,} alignment elements.")
            elif len(path) > 1:
                if path[1].tag not in _KEPT:
                    path[-2].remove(node)
                path.pop()
    except DefusedXmlException as error:
        raise BorewiseError("It declares XML entities, which are not allowed.") from error
    except ParseError as error:
        raise BorewiseError(f"It is not well-formed XML ({error}).") from error
    if path[0].tag != "LandXML":
        raise BorewiseError(f"It is not LandXML: it starts with <{path[0].tag}>.")
    return path[0]


def _choose(alignments: list[Node], name: str | None) -> Node:
    if not alignments:
        raise BorewiseError("It has no alignment.")
    names = [each.get("name", "") for each in alignments]
    if name is None:
        chosen = alignments
    else:
        chosen = [each for each in alignments if each.get("name") == name] or [
            each for each in alignments if each.get("name", "").casefold() == name.casefold()
        ]
    if len(chosen) != 1:
        problem = "several alignments" if chosen else "no alignment"
        problem += "" if name is None else f" named {name!r}"
        raise BorewiseError(f"It has {problem}. Name one of: {', '.join(names[:50])}.")
    return chosen[0]


def _unit(name: str) -> float:
    if name.casefold() not in _METERS:
        raise BorewiseError(f"the unit {name!r} is not a known length")
    return _METERS[name.casefold()]


def _number(text: str | None, what: str, largest: float = LARGEST_M) -> float:
    try:
        number = float(text or "")
    except ValueError:
        number = math.nan
    if not abs(number) <= largest:
        shown = "missing" if text is None else f"{text[:40]!r}, which is no usable number"
        raise BorewiseError(f"{what} is {shown}")
    return number


def _pair(node: Node) -> tuple[float, float]:
    first, second, *_ = *(node.text or "").split(), None, None
    return _number(first, f"a value of {node.tag}"), _number(second, f"a value of {node.tag}")


class _Reader:
    """Points are complex numbers, north + i east, so that their angles are azimuths."""

    def __init__(self, root: Node) -> None:
        units = next((each.attrib for each in root.findall("Units/*[@linearUnit]")), {})
        linear = units.get("linearUnit", "meter")
        self._meters, self._elevation = _unit(linear), _unit(units.get("elevationUnit", linear))
        if math.isclose(self._meters, self._elevation, rel_tol=1e-5):
            self._elevation = self._meters  # The format has one name for both feet of elevation.
        self._named = {point.get("name"): point for point in root.iter("CgPoint")}

    def axis(self, alignment: Node) -> Axis:
        first_m = self._length(alignment, "staStart") if "staStart" in alignment.attrib else 0.0
        elements = tuple(self._elements(alignment, first_m))
        if not elements:
            raise BorewiseError("there is no line, curve or spiral")
        profiles = alignment.findall("Profile/ProfAlign")
        own = [each for each in profiles if each.get("name") == alignment.get("name")]
        vertices = [self._vertex(node) for node in next(iter(own + profiles), ())]
        return Axis(
            elements=elements,
            slopes=slopes_through(list(dict.fromkeys(filter(None, vertices)))),
            equations=self._equations(alignment),
        )

    def _length(self, node: Node, name: str) -> float:
        return self._meters * _number(node.get(name), f"{name} of {node.tag}")

    def _point(self, owner: Node, tag: str) -> complex:
        node = owner.find(tag)
        if node is None:
            raise BorewiseError(f"a {owner.tag} has no {tag}")
        if not (node.text or "").strip():
            node = self._named.get(node.get("pntRef"), node)
        return self._meters * complex(*_pair(node))

    def _elements(self, alignment: Node, station_m: float) -> Iterator[Element]:
        reached = None
        for node in alignment.findall("CoordGeom/*"):
            if node.tag == "Feature":
                continue
            where = f"the {node.tag} at station {station_m:.3f}"
            if node.tag not in ("Line", "Curve", "Spiral"):
                raise BorewiseError(f"{where} is no line, curve or spiral")
            if (spiral := node.get("spiType", "clothoid")).casefold() != "clothoid":
                raise BorewiseError(
                    f"{where} is of the type {spiral!r}, and only clothoids are read. "
                    "Export the axis as a coordinate list"
                )
            start, end = self._point(node, "Start"), self._point(node, "End")
            if reached is not None and abs(start - reached) > _MOST_MISS_M:
                raise BorewiseError(
                    f"there is a gap of {abs(start - reached):.3f} m before {where}"
                )
            reached = end
            if start == end:
                continue
            element = replace(self._element(node, start, end), station_m=station_m)
            if not (miss_m := abs(_end(element) - end)) <= _MOST_MISS_M:
                raise BorewiseError(f"{where} misses its stated end by {miss_m:.3f} m")
            yield element
            station_m += element.length_m

    def _element(self, node: Node, start: complex, end: complex) -> Element:
        length_m, curvatures, ahead = abs(end - start), (0.0, 0.0), None
        if node.tag != "Line":
            if node.get("rot") not in ("cw", "ccw"):
                raise BorewiseError(f"a {node.tag} needs rot, as cw or ccw")
            right = 1 if node.get("rot") == "cw" else -1
            if node.tag == "Curve" and node.find("Center") is not None:
                center = self._point(node, "Center")
                radius_m = abs(start - center) or math.nan
                angle = right * (cmath.phase(end - center) - cmath.phase(start - center))
                length_m, ahead = radius_m * (angle % math.tau), (start - center) * 1j * right
                curvatures = right / radius_m, right / radius_m
            else:
                radii = (
                    ("radius", "radius") if node.tag == "Curve" else ("radiusStart", "radiusEnd")
                )
                length_m = self._length(node, "length")
                curvatures = right * self._bend(node, radii[0]), right * self._bend(node, radii[1])
                ahead = None if node.find("PI") is None else self._point(node, "PI") - start
        if not (length_m > 1e-9 and length_m * sum(map(abs, curvatures)) < 100):
            raise BorewiseError(f"a {node.tag} has an impossible length or radius")
        element = Element(
            station_m=0,
            length_m=length_m,
            easting=start.imag,
            northing=start.real,
            azimuth_rad=0,
            start_curvature=curvatures[0],
            end_curvature=curvatures[1],
        )
        # Programs disagree on what the direction attributes mean, so the points decide.
        ahead = ahead or (end - start) * (_end(element) - start).conjugate()
        return replace(element, azimuth_rad=cmath.phase(ahead))

    def _bend(self, node: Node, name: str) -> float:
        """A straight end's radius is written as INF, as 0, or as a huge number."""
        radius_m = self._meters * abs(_number(node.get(name), f"{name} of {node.tag}", math.inf))
        return 1 / radius_m if radius_m else 0.0

    def _vertex(self, node: Node) -> Vertex | None:
        if node.tag == "Feature":
            return None
        station, elevation = _pair(node)
        vertex = Vertex(station * self._meters, elevation * self._elevation)
        if node.tag == "CircCurve":
            return vertex._replace(radius_m=self._length(node, "radius"))
        if node.tag == "ParaCurve":
            half_m = self._length(node, "length") / 2
            return vertex._replace(length_in_m=half_m, length_out_m=half_m)
        if node.tag == "UnsymParaCurve":
            in_m, out_m = self._length(node, "lengthIn"), self._length(node, "lengthOut")
            return vertex._replace(length_in_m=in_m, length_out_m=out_m)
        return vertex

    def _equations(self, alignment: Node) -> tuple[Equation, ...]:
        equations = [Equation(station_m=0, chainage_m=0)]
        for node in alignment.findall("StaEquation"):
            if "staInternal" in node.attrib:
                station_m = self._length(node, "staInternal")
            else:
                last = equations[-1]
                since_m = last.sense * (self._length(node, "staBack") - last.chainage_m)
                station_m = last.station_m + since_m
            equations.append(
                Equation(
                    station_m=station_m,
                    chainage_m=self._length(node, "staAhead"),
                    sense=-1 if node.get("staIncrement") == "decreasing" else 1,
                )
            )
        return tuple(sorted(equations[1:], key=lambda each: each.station_m))


def _end(element: Element) -> complex:
    easting, northing, _ = element.end()
    return complex(northing, easting)
