"""Site files, logs, the Parquet archive and the model registry."""
