import os
import shutil
import subprocess
import urllib.request

import psutil
import pytest

from scripts import local_kafka
from storage.project import Project
from tests.support import borewise, free_port, require, wait_for

PASSWORD = "a-secret-for-this-test"


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    borewise("simulate", "--out", folder, "--kind", "gripper", "--days", 0.1)
    return folder / "gripper", "--site", folder / "site.toml"


def test_every_client_works_through_sasl_over_tls(tmp_path, start, simulated):
    require(local_kafka.available() and shutil.which("openssl"), "needs Java, Maven and openssl")
    key, certificate, both = (tmp_path / name for name in ("key.pem", "cert.pem", "both.pem"))
    request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        ["openssl", *request.split(), "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    both.write_text(key.read_text() + certificate.read_text())
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": both,
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.clients.plain.sasl.jaas.config": (
            "org.apache.kafka.common.security.plain.PlainLoginModule required "
            f'user_site="{PASSWORD}";'
        ),
    }
    secrets = {"USERNAME": "site", "PASSWORD": PASSWORD, "CA_FILE": str(certificate)}

    def environment(**changes):
        return os.environ | {f"BOREWISE_KAFKA_{k}": v for k, v in (secrets | changes).items()}

    with local_kafka.Broker(tmp_path / "kafka", protocol="SASL_SSL", **settings) as broker:
        log, *options = *simulated, "--broker", broker.address, "--dir", tmp_path / "project"
        worker = start("worker", *options, "--verbose", env=environment()).says("Reading")
        refused = [
            start("replay", log, *options, env=environment(PASSWORD=f"not-{PASSWORD}")),
            start("worker", *options, env=environment(CA_FILE="")),
        ]
        replay = borewise("replay", log, *options, env=environment())
        archive = Project(tmp_path / "project").archive
        wait_for(lambda: archive.count("samples", "gripper") == 1728, "the rows")
        worker.stop()
        for process in refused:
            assert process.wait(90) == 1
            assert "cannot be used" in process.output
            assert "Traceback" not in process.output
    assert PASSWORD not in "".join([replay.stderr, *(each.output for each in (worker, *refused))])


def listening(process):
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    sockets = [each for member in family for each in member.net_connections("inet")]
    return {tuple(each.laddr) for each in sockets if each.status in ("LISTEN", "NONE")}


@pytest.mark.xdist_group("kafka")
def test_commands_listen_only_where_asked_and_only_on_loopback(tmp_path, broker, start, simulated):
    log, *site = *simulated, "--dir", tmp_path / "project"
    on_kafka = *site, "--broker", broker.address
    metrics_port, page_port, demo_port = free_port(), free_port(), free_port()
    expected = {
        start("worker", *on_kafka).says("Reading"): set(),
        start("worker", *on_kafka, "--metrics-port", metrics_port).says("Reading"): {metrics_port},
        start("replay", log, *on_kafka, "--follow").says("Following"): set(),
        start("run", log, *site, "--follow").says("Following"): set(),
        start("train", "intervals", *site, "--every", "1h").says("intervals"): set(),
        start("dashboard", *site, "--port", page_port): {page_port},
        start("demo", "--dir", tmp_path / "demo", "--port", demo_port): {demo_port},
    }
    for process, ports in expected.items():
        wait_for(
            lambda process=process, ports=ports: len(listening(process)) >= len(ports), "a port"
        )
        assert listening(process) == {("127.0.0.1", port) for port in ports}, process.args
    for path, content in (("metrics", 'borewise_lag{stage="records"}'), ("health", "ok")):
        with urllib.request.urlopen(f"http://127.0.0.1:{metrics_port}/{path}") as answer:
            assert content in answer.read().decode()
    for process in reversed(expected):
        process.stop()


def test_a_broker_that_is_not_there_gives_a_clear_error(tmp_path, simulated):
    options = *simulated[1:], "--dir", tmp_path
    assert "--broker HOST:PORT" in borewise("worker", *options, fails=True).stderr
    done = borewise("worker", *options, "--broker", f"127.0.0.1:{free_port()}", fails=True)
    assert "cannot be used" in done.stderr
