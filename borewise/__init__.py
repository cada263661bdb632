"""Streaming analytics for tunnel boring machines."""
