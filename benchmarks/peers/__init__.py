"""The same job as a competent user of pandas, scikit-learn and Quix Streams would write it.

Nothing here imports Borewise. The peers cut the same cycles and issue the same number of messages,
from models of the same size. They leave out what Borewise does besides: checking records, dropping
repeats, estimating attitude, forecasting the path, guarding advice and raising alerts.
"""
