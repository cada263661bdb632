"""Drafts a site file from a log."""
