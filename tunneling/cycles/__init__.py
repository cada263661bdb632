"""Cutting a stream of rows into boring cycles."""
