"""Simulated machines, ground and crews. docs/simulator.md says where each figure comes from."""
