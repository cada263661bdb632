"""Writes a simulated drive's axis as LandXML 1.2."""

import math
from xml.etree.ElementTree import Element as Node
from xml.etree.ElementTree import SubElement, indent, tostring

from tunneling.alignment.axis import Axis
from tunneling.alignment.plan import Element


def landxml_of(axis: Axis, name: str) -> bytes:
    """For an axis without station equations, whose profile has parabolas and ends on a grade."""
    root = Node("LandXML", xmlns="http://www.landxml.org/schema/LandXML-1.2", version="1.2")
    SubElement(SubElement(root, "Units"), "Metric", linearUnit="meter")
    alignment = SubElement(SubElement(root, "Alignments"), "Alignment", name=name)
    alignment.set("length", repr(axis.length_m))
    alignment.set("staStart", repr(axis.elements[0].station_m))
    SubElement(alignment, "CoordGeom").extend(map(_node, axis.elements))
    profile = SubElement(SubElement(alignment, "Profile"), "ProfAlign", name=name)
    first, last = axis.slopes[0], axis.slopes[-1]
    for slope, along_m, tag in (
        (first, 0.0, "PVI"),
        *((s, s.length_m / 2, "ParaCurve") for s in axis.slopes if s.start_grade != s.end_grade),
        (last, last.length_m, "PVI"),
    ):
        vertex = SubElement(profile, tag, {} if tag == "PVI" else {"length": repr(slope.length_m)})
        elevation_m = slope.elevation_m + along_m * slope.start_grade
        vertex.text = f"{slope.station_m + along_m:.6f} {elevation_m:.6f}"
    indent(root)
    written: bytes = tostring(root, encoding="UTF-8", xml_declaration=True)
    return written


def _node(element: Element) -> Node:
    # As complex numbers, north + i east, a turn to the right is a positive angle.
    east, north, azimuth = element.end()
    start, end = complex(element.northing, element.easting), complex(north, east)
    ahead, onward = (complex(math.cos(a), math.sin(a)) for a in (element.azimuth_rad, azimuth))
    first, last = element.start_curvature, element.end_curvature
    turning = {"rot": "cw" if first + last > 0 else "ccw"}
    if first != last:
        radii = [repr(abs(1 / curvature)) if curvature else "INF" for curvature in (first, last)]
        node = Node("Spiral", turning, spiType="clothoid", radiusStart=radii[0], radiusEnd=radii[1])
        middle = {"PI": start + ahead * ((end - start) / onward).imag / (ahead / onward).imag}
    elif first:
        node = Node("Curve", turning, radius=repr(abs(1 / first)))
        middle = {"Center": start + ahead * 1j / first}
    else:
        node, middle = Node("Line"), {}
    node.set("length", repr(element.length_m))
    for tag, point in {"Start": start, **middle, "End": end}.items():
        SubElement(node, tag).text = f"{point.real:.6f} {point.imag:.6f}"
    return node
