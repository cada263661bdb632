"""How every Kafka client reaches the broker. Secrets come from the environment alone."""

import os
import ssl
from dataclasses import dataclass, field
from typing import Any

from tunneling.errors import BorewiseError

_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


@dataclass(frozen=True)
class Connection:
    servers: tuple[str, ...]
    tls: ssl.SSLContext | None = None
    mechanism: str = "PLAIN"
    username: str | None = None
    password: str | None = field(default=None, repr=False)

    @classmethod
    def to(cls, broker: str | None) -> "Connection":
        if not broker:
            raise BorewiseError(
                "Name Kafka with --broker HOST:PORT. Without Kafka, use `borewise run`."
            )
        servers = tuple(server.strip().removeprefix("kafka://") for server in broker.split(","))
        for server in servers:
            host, _, port = server.rpartition(":")
            if not (host and port.isdecimal() and int(port) < 65536) or "@" in host:
                raise BorewiseError("--broker takes HOST:PORT, or several with commas between.")

        def setting(name: str) -> str | None:
            return os.environ.get(f"BOREWISE_KAFKA_{name}") or None

        username, password = setting("USERNAME"), setting("PASSWORD")
        mechanism = (setting("MECHANISM") or "PLAIN").upper()
        if bool(username) != bool(password):
            raise BorewiseError("Set both BOREWISE_KAFKA_USERNAME and BOREWISE_KAFKA_PASSWORD.")
        if mechanism not in _MECHANISMS:
            raise BorewiseError(f"BOREWISE_KAFKA_MECHANISM is one of {', '.join(_MECHANISMS)}.")
        if setting("TLS") not in (None, "on", "off"):
            raise BorewiseError("BOREWISE_KAFKA_TLS is on or off.")
        # A password goes over TLS unless the site says otherwise.
        implied = username or setting("CA_FILE") or setting("CERT_FILE")
        tls = None
        if (setting("TLS") or ("on" if implied else "off")) == "on":
            try:
                tls = ssl.create_default_context(cafile=setting("CA_FILE"))
                if certificate := setting("CERT_FILE"):
                    tls.load_cert_chain(certificate, setting("KEY_FILE"))
            except OSError as error:
                raise BorewiseError(f"The Kafka certificates cannot be read: {error}") from error
        return cls(servers, tls, mechanism, username, password)

    @property
    def options(self) -> dict[str, Any]:
        """Keyword arguments, which kafka-python and aiokafka name alike."""
        options: dict[str, Any] = {
            "bootstrap_servers": list(self.servers),
            "security_protocol": "SSL" if self.tls else "PLAINTEXT",
            "ssl_context": self.tls,
        }
        if self.username:
            options["security_protocol"] = f"SASL_{options['security_protocol']}"
            options["sasl_mechanism"] = self.mechanism
            options["sasl_plain_username"] = self.username
            options["sasl_plain_password"] = self.password
        return options

    def failure(self, error: Exception) -> BorewiseError:
        return BorewiseError(
            f"Kafka at {', '.join(self.servers)} cannot be used ({error}). Check that it runs, "
            "and the BOREWISE_KAFKA_ settings for TLS and SASL."
        )
