"""The demo: simulated machines through the whole product."""
