"""The design axis."""
