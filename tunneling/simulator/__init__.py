"""Simulated machines and ground."""
