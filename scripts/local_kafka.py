"""Apache Kafka on loopback, without Docker. Needs Java 17 and, the first time, Maven.

python scripts/local_kafka.py [--port 9092] [--data DIR]
"""

import argparse
import base64
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

HOME = Path(__file__).resolve().parent.parent / ".kafka"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port: int = probe.getsockname()[1]
        return port


def available() -> bool:
    return bool(shutil.which("java") and ((HOME / "libs").is_dir() or shutil.which("mvn")))


def resolve() -> Path:
    """The folder of Kafka's jars, fetched with Maven if it is not there yet."""
    libs = HOME / "libs"
    if not libs.is_dir():
        print("Fetching Apache Kafka with Maven...", file=sys.stderr)
        HOME.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=HOME) as fetching:
            pom = Path(__file__).with_name("kafka.pom.xml")
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={fetching}/libs"]
            subprocess.run(["mvn", "-q", "-B", "-f", pom, *goal], check=True)
            if not libs.is_dir():
                Path(fetching, "libs").rename(libs)
    return libs


class Broker:
    """One KRaft node. ``settings`` add to or replace its server properties."""

    def __init__(
        self, folder: Path, port: int = 0, protocol: str = "PLAINTEXT", **settings: object
    ) -> None:
        self.folder, self.port = folder, port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.process: subprocess.Popen[bytes] | None = None
        controller, internal = (f"127.0.0.1:{free_port()}" for _ in range(2))
        offered = f"CLIENTS://{self.address},INTERNAL://{internal}"
        self._properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "INTERNAL",
            "listeners": f"{offered},CONTROLLER://{controller}",
            "advertised.listeners": offered,
            "listener.security.protocol.map": (
                f"CLIENTS:{protocol},INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT"
            ),
            "log.dirs": (folder / "data").resolve().as_posix(),
            "auto.create.topics.enable": "true",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 2,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "broker.session.timeout.ms": 3000,
            "broker.heartbeat.interval.ms": 500,
            "log.cleaner.dedupe.buffer.size": 16_000_000,
        } | settings

    def start(self) -> "Broker":
        java = ["java", "-Xmx768m", "-XX:+UseSerialGC", "-cp", f"{resolve()}/*"]
        java.append("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
        self.folder.mkdir(parents=True, exist_ok=True)
        properties = self.folder / "server.properties"
        properties.write_text(
            "".join(f"{key}={value}\n" for key, value in self._properties.items())
        )
        with (self.folder / "kafka.log").open("ab") as log:
            if not (self.folder / "data" / "meta.properties").exists():
                cluster = base64.urlsafe_b64encode(b"\0" + uuid.uuid4().bytes[1:]).decode()[:22]
                storage = [
                    "kafka.tools.StorageTool",
                    "format",
                    "-t",
                    cluster,
                    "-c",
                    str(properties),
                ]
                subprocess.run([*java, *storage], check=True, stdout=log, stderr=log)
            self.process = subprocess.Popen(
                [*java, "kafka.Kafka", properties], stdout=log, stderr=log
            )
        deadline = time.monotonic() + 180
        while self.process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return self
            time.sleep(0.2)
        self.kill()
        raise RuntimeError(f"Kafka did not start. See {self.folder / 'kafka.log'}.")

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def __enter__(self) -> "Broker":
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description="Run Apache Kafka on 127.0.0.1 until Ctrl-C.")
    parser.add_argument("--port", type=int, default=9092)
    parser.add_argument("--data", type=Path, default=HOME / "broker", help="where topics are kept")
    parser.add_argument("--fetch-only", action="store_true", help="fetch the jars and end")
    arguments = parser.parse_args()
    if not available():
        sys.exit("Kafka needs Java 17 and Maven on the PATH.")
    resolve()
    if arguments.fetch_only:
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Broker(arguments.data, arguments.port) as broker:
        assert broker.process
        print(f"Kafka is on {broker.address}. Ctrl-C stops it.", flush=True)
        try:
            sys.exit(broker.process.wait())
        except KeyboardInterrupt:
            broker.process.terminate()
            broker.process.wait()


if __name__ == "__main__":
    main()
