import pytest

from storage.site_file import load_site
from tunneling.errors import BorewiseError
from tunneling.site import Source

SITE = """
format = 1
time_zone = "UTC+8"

[machines.east]
kind = "shield"
time = "t"
group_angles_deg = [0, 90, 180, 270]

[machines.east.channels]
thrust_kn = { column = "F", unit = "MN" }
stroke_mm = ["a", "b"]
ring = 100001
group_1_bar = "A"
group_2_bar = "B"
group_3_bar = "C"
group_4_bar = "D"
"""


def _load(folder, old="", new="", encoding="utf-8"):
    assert old in SITE
    (folder / "metro.toml").write_text(SITE.replace(old, new, 1), encoding=encoding)
    return load_site(folder / "metro.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_short_forms_and_what_the_site_hands_down(tmp_path, encoding):
    site = _load(tmp_path, '"F"', '"千斤顶总推力"', encoding)
    machine = site.machine()
    assert (site.name, machine.name, machine.time_zone) == ("metro", "east", "Etc/GMT-8")
    assert machine.channels["thrust_kn"] == Source(column="千斤顶总推力", unit="MN")
    assert machine.channels["stroke_mm"].weights == {"a": 0.5, "b": 0.5}
    assert machine.channels["ring"].column == "100001"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("format = 1", "format = 2", "newer Borewise"),
        ("format = 1", "format = ", "not valid TOML.*line 2"),
        ("format = 1", "timezone = 1", "unknown key 'timezone'. Did you mean 'time_zone'"),
        ("format = 1", 'topic_prefix = "a b"', "topic_prefix"),
        ("format = 1", 'shifts = [{ name = "A", start = "7" }]', "HH:MM"),
        ("format = 1", 'shifts = [{ name = "A", begin = "07:00" }]', "unknown key 'begin'"),
        ("UTC+8", "Europe/Berlim", "Did you mean 'Europe/Berlin'"),
        ('"shield"', '"epb"', "machines.east.kind: must be 'gripper' or 'shield'"),
        ('kind = "shield"', "", "needs the key `kind`"),
        ('"shield"', '"gripper"', "no thrust groups"),
        ('time = "t"', "", "name the time column"),
        ('time = "t"', 'time = { column = "t", date_order = "dm" }', "must be 'dmy' or"),
        ('time = "t"', 'time = "t"\ncycles.gap = 1', "east.cycles: unknown key 'gap'.*'gap_s'"),
        ('time = "t"', 'time = "t"\ndiameter_m = -1', "east.diameter_m"),
        ('time = "t"', 'time = "t"\nstart_chainage_m = nan', "nan is not a finite"),
        ('time = "t"', 'time = "t"\nmodels_from = "west"', "no machine 'west'"),
        ('time = "t"', 'time = "t"\nfiles.encoding = "ansi2"', "no encoding"),
        ('time = "t"', 'time = "t"\nring_table = "gone.csv"', "gone.csv"),
        ('time = "t"', 'time = "t"\naxis = "gone.xml"', "gone.xml"),
        ("thrust_kn", "thrust", "no such channel. Did you mean 'thrust_kn'"),
        ('"MN"', '"bar"', r"'bar' is not one of its units \(kN, MN"),
        ('"F"', '""', "fill in the column"),
        ('group_4_bar = "D"', "", "4 or more thrust groups; 3 are mapped"),
        ("group_4_bar", "group_5_bar", "without a gap"),
        ("180, 270]", "180]", "an angle for each of the 4"),
        ("90, 180, 270]", "1.57, 3.14, 4.71]", "in degrees"),
    ],
)
def test_each_mistake_is_named(tmp_path, old, new, said):
    with pytest.raises(BorewiseError, match=f"metro.toml: .*{said}"):
        _load(tmp_path, old, new)


@pytest.mark.parametrize(
    "table",
    [
        "ring,chainage\n1,1200\n2,1201.5\n3,\n",
        "Rings as built\nRing No.;Width;Station\n2;1,5;1201,5\n1;1,5;1200,0\n",
        "环号,终点里程\n0,K1+200\n1,K1+201.5\n",
    ],
)
def test_a_ring_table_gives_the_chainage_at_each_start(tmp_path, table):
    (tmp_path / "rings.csv").write_text(table, encoding="utf-8")
    site = _load(tmp_path, 'time = "t"', 'time = "t"\nring_table = "rings.csv"')
    assert site.machine().ring_chainages == ((1, 1200.0), (2, 1201.5))


def test_a_ring_table_against_the_direction(tmp_path):
    (tmp_path / "rings.csv").write_text("ring,chainage\n1,1200\n2,1198.5\n")
    with pytest.raises(BorewiseError, match="direction = -1"):
        _load(tmp_path, 'time = "t"', 'time = "t"\nring_table = "rings.csv"')
