import csv
import io
import subprocess
import sys

import pytest

import borewise as api
from borewise.cli import COMMANDS
from storage.project import Project
from tests.support import EXAMPLES, borewise


def imported_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(done.stdout.split())


def test_help_of_every_command_needs_no_heavy_library():
    code = "from borewise.cli import main\n" + "".join(
        f"assert main([{name!r}, '--help'], standalone_mode=False) == 0\n" for name in COMMANDS
    )
    assert not imported_by(code) & {"numpy", "polars", "torch", "streamlit", "faust"}


def test_a_worker_loads_no_training_library():
    assert not imported_by("import streams.supervision") & {"torch", "stable_baselines3", "sklearn"}


def test_the_headless_demo_leaves_cycles_and_all_three_recommendations(demo):
    assert "Simulated drives" in demo.with_suffix(".txt").read_text()
    for table in ("gec", "intervals", "policy"):
        sql = f"SELECT * FROM {table} WHERE status = 'ok' AND live AND NOT in_training"
        rows = list(csv.DictReader(io.StringIO(borewise("query", sql, "--dir", demo).stdout)))
        assert {row["machine"] for row in rows} == {"gripper", "shield"}
        assert all(
            row[name] for row in rows for name in ("id", "time", "chainage_m", "model_version")
        )
    assert api.query("SELECT count(*) FROM cycles WHERE advance_mm > ?", demo, [20]).item() > 200


def test_the_demo_never_replaces_other_data(tmp_path):
    (tmp_path / "archive").mkdir()
    assert (
        "more than a demo" in borewise("demo", "--headless", "--dir", tmp_path, fails=True).stderr
    )
    assert (tmp_path / "archive").exists()


def test_query_prints_any_result_as_csv(tmp_path):
    sql = """SELECT 'a,"b' AS x, [1, 2] AS x, TIMESTAMPTZ '2026-01-05 08:00+08' AS t, NULL AS n"""
    assert (
        borewise("query", sql, "--dir", tmp_path).stdout
        == 'x,x,t,n\n"a,""b","[1, 2]",2026-01-05T00:00:00Z,\n'
    )
    assert borewise("query", "SELECT ring FROM cycles", "--dir", tmp_path).stdout == "ring\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["query", "SELECT nothing FROM cycles"], "nothing"),
        (["query", "SELECT 1", "--dir", "absent"], "no project folder"),
        (["run", __file__], "borewise init"),
        (
            ["run", __file__, "--site", EXAMPLES / "yinsong.toml", "--machine", "x"],
            "no machine 'x'",
        ),
        (["replay", "--site", EXAMPLES / "yinsong.toml", "--broker", "kafka"], "HOST:PORT"),
        (["status"], "has no site yet"),
    ],
)
def test_a_mistake_gets_its_cause(tmp_path, arguments, cause):
    (tmp_path / "borewise-data").mkdir()
    assert cause in borewise(*arguments, fails=True, cwd=tmp_path).stderr


def test_the_python_example_finds_the_cycles_of_a_real_log(field_data):
    command = (
        EXAMPLES / "read_a_log.py",
        EXAMPLES / "yinsong.toml",
        field_data / "yinsong/20171113.zip",
    )
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    assert done.stdout.startswith("11,434 rows, 2 cycles")


def test_the_python_pipeline_gives_what_the_archive_holds(demo):
    machine = Project(demo).site().machine("shield")
    samples = api.query("FROM samples WHERE machine = 'shield' ORDER BY time LIMIT 5000", demo)
    outputs = api.Pipeline(machine, demo).feed(samples)
    archived = api.query("FROM cycles WHERE machine = 'shield' ORDER BY time", demo)
    assert len(outputs["cycles"]) > 3
    assert outputs["cycles"].rows() == archived.head(len(outputs["cycles"])).rows()
    assert outputs["intervals"]["in_training"].all()
