import csv
import io
import math
import re
from xml.etree import ElementTree

import msgspec
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from storage import axis_file, landxml
from storage.axis_file import read_axis
from storage.landxml_writing import landxml_of
from tests.support import borewise
from tunneling.alignment.axis import Axis
from tunneling.errors import BorewiseError
from tunneling.simulator.route import design_axis

#: 100 m north from (0, 0), then a quarter circle of radius 200 m to the right.
BEND = """
<Line><Start>0 0</Start><End>100 0</End></Line>
<Curve rot="cw"><Start>100 0</Start><Center>100 200</Center><End>300 200</End></Curve>
"""
SAG = "<PVI>0 10</PVI><ParaCurve length='100'>100 8</ParaCurve><PVI>200 10</PVI>"
BEND_M = 100 + 100 * math.pi


def document(plan=BEND, profile=SAG, more="", units="<Metric linearUnit='meter'/>"):
    return (
        f"<LandXML><Units>{units}</Units><Alignments><Alignment name='Süd' staStart='0'>"
        f"<CoordGeom>{plan}</CoordGeom>{more}<Profile><ProfAlign>{profile}</ProfAlign></Profile>"
        "</Alignment></Alignments></LandXML>"
    )


@pytest.fixture
def read(tmp_path):
    def read(text, suffix=".xml", encoding="utf-8", name=None):
        path = tmp_path / f"axis{suffix}"
        path.write_bytes(text.encode(encoding))
        return read_axis(path, name)

    return read


def at(*chainages):
    return np.array(chainages, float)


def close(found, expected, within=1e-6):
    np.testing.assert_allclose(found, expected, rtol=0, atol=within)


def test_stn02_matches_its_published_segments(field_data):
    folder = field_data / "landxml"
    axis = read_axis(folder / "Alignment_STN02.xml")
    plan, profile = (pl.read_csv(folder / f"Alignment_{n}.csv") for n in ("horizontal", "vertical"))

    def chainage(along_m):
        return np.where(along_m < 1029.372, along_m - 153.1, along_m - 1029.37207 + 5350)

    starts = chainage((plan["Segment Length"].cum_sum() - plan["Segment Length"]).to_numpy())
    easting, northing, _ = axis.position(starts)
    assert np.hypot(easting - plan["Start Point X"], northing - plan["Start Point Y"]).max() < 0.001
    close(axis.heading(starts, 1)[0], 90 - np.degrees(plan["Start Direction"]), 1e-4)
    starts = chainage(profile["Start Dist Along"].to_numpy())
    close(axis.position(starts)[2], profile["Start Height"], 0.001)
    close(axis.heading(starts, 1)[1], profile["Start Gradient"], 1e-5)


@pytest.mark.parametrize("file", ["Alignment_STN02.xml", "BC003_AL01_alignments.xml"])
def test_each_element_ends_where_the_file_says(field_data, file):
    path = field_data / "landxml" / file
    for alignment in ElementTree.parse(path).findall(".//{*}Alignment"):
        axis = read_axis(path, alignment.get("name"))
        ends = [end.text.split()[1::-1] for end in alignment.findall("{*}CoordGeom/*/{*}End")]
        found = np.array([element.end()[:2] for element in axis.elements])
        assert np.hypot(*(found - np.array(ends, float)).T).max() < 0.001
        close(axis.length_m, float(alignment.get("length")), 0.001)


def test_position_heading_and_curvature_in_both_directions(read):
    axis, middle = read(document()), at(100 + 50 * math.pi)
    close(axis.position(middle)[:2], [[200 - 200 / 2**0.5], [100 + 200 / 2**0.5]])
    close(axis.position(at(0, 100, 200, 201))[2], [10, 8.5, 10, np.nan])
    close(axis.heading(middle, 1)[0], 45)
    close(axis.heading(middle, -1)[0], 225)
    close([axis.heading(at(10), way)[1] for way in (1, -1)], [[-0.02], [0.02]])
    # A right turn is a left turn on the way back, but a sag is a sag.
    close(axis.curvature(at(10, 120, 999, np.nan), 1), [[0, 0.005, 0, 0], [0, 0.0004, 0, 0]])
    close(axis.curvature(at(120), -1), [[-0.005], [0.0004]])
    close(axis.as_built(at(10), at(50), at(-20), 1), [[0.05], [10], [9.78]])
    close(axis.as_built(at(10), at(50), at(-20), -1), [[-0.05], [10], [9.78]])
    close(axis.position(at(-5, BEND_M + 5, np.nan))[:2], [[0, 205, np.nan], [-5, 300, np.nan]])


def test_no_axis_is_straight_and_level():
    close(Axis().as_built(at(700), at(30), at(40), 1), [[0.03], [700], [0.04]])
    close(Axis().curvature(at(700), -1), [[0], [0]])


def test_station_equations(read):
    jump = read(document(more="<StaEquation staBack='90' staAhead='1000'/>"))
    close(jump.position(at(89, 1001))[1], [89, 91])
    # Looking ahead from either side, through chainages that do not exist.
    close(jump.curvature(at(105, 995, 1015), 1)[0], [0.005, 0, 0.005])
    close(jump.stations(50)[0][:4], [0, 50, 1010, 1060])
    falling = read(
        document(more="<StaEquation staInternal='90' staAhead='2000' staIncrement='decreasing'/>")
    )
    close(falling.position(at(1995))[1], 95)
    close(falling.curvature(at(1980), -1)[0], 0.005)
    close(falling.heading(at(1995), -1)[0], 0)


def test_feet_named_points_and_curves_without_a_center(read):
    plan = (
        "<Line><Start pntRef='a'/><End>100 0</End></Line><Line><Start>100 0</Start><End>100 0</End>"
        f"</Line><Curve rot='cw' radius='200' length='{100 * math.pi}'>"
        "<Start>100 0</Start><End>300 200</End></Curve>"
    )
    text = document(plan, units="<Imperial linearUnit='foot'/>").replace(
        "<Alignments>", "<CgPoints><CgPoint name='a'>0 0</CgPoint></CgPoints><Alignments>"
    )
    close(read(text).stations(3.048), 0.3048 * np.array(read(document()).stations(10)))


def test_circular_and_unsymmetrical_vertical_curves(read):
    circle = "<PVI>0 30</PVI><CircCurve radius='100' length='58'>100 0</CircCurve><PVI>200 30</PVI>"
    along = np.linspace(75, 125, 11)
    center = 100 * math.hypot(1, 0.3)
    close(
        read(document(profile=circle)).position(along)[2],
        center - np.sqrt(1e4 - (along - 100) ** 2),
    )
    uneven = SAG.replace("<ParaCurve length='100'", "<ParaCurve lengthIn='20' lengthOut='60'")
    axis = read(document(profile=uneven.replace("Para", "UnsymPara")))
    close(axis.position(at(80, 100, 160))[2], [8.4, 8 + 20 * 60 / (2 * 80) * 0.04, 9.2])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_landxml_in_other_encodings(read, encoding):
    text = f"<?xml version='1.0' encoding='{encoding}'?>" + document().replace(
        "Süd", "右线隧道轴线"
    )
    assert read(text, encoding=encoding, name="右线隧道轴线") == read(document())


@given(st.integers(0, 1000))
def test_an_axis_survives_landxml_and_json(seed):
    axis = design_axis(seed)
    again = landxml.parse_landxml(landxml_of(axis, "main").decode(), None)
    close(again.stations(37), axis.stations(37), 1e-4)
    assert msgspec.json.decode(msgspec.json.encode(again), type=Axis) == again


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not well-formed"),
        (document()[:-20], "not well-formed"),
        ("<kml/>", "not LandXML"),
        ("<LandXML/>", "no alignment"),
        ("<!DOCTYPE a [<!ENTITY b 'c'>]><LandXML>&b;</LandXML>", "entities"),
        ("<LandXML>" + "<a>" * 100, "nested"),
        (document(""), "no line"),
        (document(BEND.replace("cw", "up")), "cw or ccw"),
        (document(BEND.replace("300 200", "301 200")), "misses its stated end by 1.000"),
        (document(BEND.replace("<End>100", "<End>99")), "gap of 1.000"),
        (document(BEND.replace("<Start>0 0", "<Start>NaN 0")), "'NaN'"),
        (document(BEND.replace("100 200", "100 0")), "impossible"),
        (document("<Spiral spiType='bloss'/>"), "'bloss'"),
        (document("<Chain>1 2</Chain>"), "Chain"),
        (document(profile=SAG.replace("200 10", "90 10")), "must rise"),
        (document(profile=SAG.replace("'100'", "'300'")), "overlap"),
        (document(units="<Metric linearUnit='cubit'/>"), "'cubit'"),
    ],
    ids=lambda value: value[-25:],
)
def test_bad_landxml_names_its_cause(read, text, cause):
    with pytest.raises(BorewiseError, match=cause):
        read(text)


def test_limits_on_size(read, monkeypatch):
    monkeypatch.setattr(landxml, "MOST_NODES", 50)
    surface = "<Surfaces>" + "<P>1 2 3</P>" * 100 + "</Surfaces><Units>"
    assert read(document().replace("<Units>", surface)) == read(document())
    with pytest.raises(BorewiseError, match="more than 50"):
        read(document(more="<Feature/>" * 100))
    monkeypatch.setattr(axis_file, "MOST_BYTES", 100)
    with pytest.raises(BorewiseError, match="at most"):
        read(document())


def listing(chainage_m, axis, header="chainage,easting,northing,elevation"):
    rows = zip(chainage_m, *axis.position(chainage_m), strict=True)
    return "\n".join([header, *(",".join(f"{value:.3f}" for value in row) for row in rows)])


@pytest.mark.parametrize("every_m", [0.5, 5, 20])
@pytest.mark.parametrize("order", [1, -1])
def test_a_coordinate_list_gives_the_axis_and_a_smooth_curvature(read, every_m, order):
    true = design_axis(0)
    axis = read(listing(np.arange(1000, 2501, every_m)[::order], true), ".csv")
    between = np.arange(1001.3, 2499, 3.1)
    close(axis.position(between), true.position(between), 0.002 + every_m / 4000)
    wrong = np.abs(np.subtract(axis.curvature(between, 1), true.curvature(between, 1)))
    assert np.quantile(wrong, 0.98) < 1e-4


def test_scatter_in_a_list_does_not_show_as_tight_curves(read):
    easting = np.random.default_rng(0).normal(0, 0.004, 500)
    axis = read("E,N\n" + "".join(f"{e:.3f},{n}\n" for n, e in enumerate(easting)), ".csv")
    assert np.abs(axis.curvature(np.arange(500.0), 1)[0]).mean() < 1 / 5000


def test_a_tight_curve_in_a_dense_list_is_followed(read):
    true, chainage_m = read(document(BEND.replace("00", "0"))), np.arange(0, 41.0)
    text = listing(chainage_m, true)
    close(read(text, ".csv").position(chainage_m)[:2], true.position(chainage_m)[:2], 0.005)


def test_a_straight_given_by_its_ends_stays_straight(read):
    true = design_axis(0)
    chainage_m = np.arange(1000.0, 2500, 5)
    curved = np.convolve(true.curvature(chainage_m, 1)[0] != 0, [1, 1, 1], "same") > 0
    axis = read(listing(np.append(1000, chainage_m[curved]), true), ".csv")
    between = np.arange(1000, chainage_m[curved][-1])
    close(axis.position(between)[:2], true.position(between)[:2], 0.003)


def test_a_coordinate_list_as_people_write_it(read):
    text = "轴线坐标表\n\n里程;北坐标(m);东坐标(m);高程\n" + "".join(
        f"K1+{100 + 10 * step + 500 * (step > 3)},0;{10 * step},0;5,5;{'7,25' * (step > 0)}\n"
        for step in range(8)
    )
    axis = read(text, ".txt", "gb18030")
    close(axis.position(at(1100, 1125, 1645)), [[5.5] * 3, [0, 25, 45], [np.nan, 7.25, 7.25]])
    close(read("E (ft),N (ft)\n0,0\n30,40\n30,40", ".csv").length_m, 50 * 0.3048)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n0,0\n1,1", "which is north"),
        ("easting,northing\n0,0", "two or more"),
        ("easting,northing", "two or more"),
        ("easting,northing\n0,0\n1,\n2,2", "Line 3: the northing is missing"),
        ("easting,northing\n0,0\nabc,1", "'abc'"),
        ("easting,northing\n0,0\n0,20\n0,10", "doubles back at line 3"),
        ("easting,northing,chainage\n0,0,0\n0,10,0.01\n0,20,0.02", "Check the units"),
        ("easting (deg),northing\n0,0\n1,1", "'deg'"),
    ],
)
def test_a_bad_coordinate_list_names_its_cause(read, text, cause):
    with pytest.raises(BorewiseError, match=re.escape(cause)):
        read(text, ".csv")


def test_the_alignment_command(tmp_path):
    path = tmp_path / "axis.xml"
    twin = re.search("<Alignment .*</Alignment>", document(), re.DOTALL)[0].replace("Süd", "Nord")
    equation = "<StaEquation staInternal='150' staAhead='1000'/>"
    path.write_text(
        document(more=equation).replace("</Alignments>", twin + "</Alignments>"), "utf-8"
    )
    printed = borewise("alignment", path, "--name", "Süd", "--every", 150).stdout
    header, *rows = csv.reader(io.StringIO(printed))
    assert header == ["chainage_m", "easting", "northing", "elevation"]
    close([float(row[0]) for row in rows], [0, 1000, 1150, 850 + BEND_M], 1e-4)
    assert [row[3] for row in rows] == ["10.0000", "9.0000", "", ""]
    assert rows[-1][1:3] == ["200.0000", "300.0000"]
    assert "Süd, Nord" in borewise("alignment", path, "--every", 1, fails=True).stderr
    assert "--every" in borewise("alignment", path, "--every", "nan", fails=True).stderr
