"""Torque and thrust intervals."""
