"""Steering advice."""
