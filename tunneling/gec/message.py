"""The columns of a ``gec`` message, besides those that all advice has."""

import polars as pl

SCHEMA: dict[str, pl.DataType] = {
    # The class's place in the site's list, counted from 1: with the default list, III is 3.
    "gec": pl.Int64(),
    "class_name": pl.String(),
    # The probability of that class, and of each class in the site's order.
    "confidence": pl.Float64(),
    "probabilities": pl.List(pl.Float64()),
    # What speaks for the call, such as "mapping, thrust power low, rpm low".
    "evidence": pl.String(),
    # The machine's response lies outside what the model has learned from.
    "unfamiliar": pl.Boolean(),
    # The last mapped class, and how far behind the face the mapping ends.
    "mapped_class": pl.String(),
    "mapped_behind_m": pl.Float64(),
    "method": pl.String(),
}
