"""Reads logs and small tables, in the forms in which sites save them."""
