"""What a file may hold. docs/connecting.md lists these."""

MOST_COLUMNS = 4_000
MOST_LINE_BYTES = 1_000_000
#: The header must stand within so many rows of the top.
MOST_TITLE_ROWS = 100
#: A packed file may unpack to so many times its size, or to this size if that is more.
MOST_PACKING_RATIO = 500
ALWAYS_UNPACKED_BYTES = 50_000_000
#: Workbooks, and Parquet files that are packed, are held in memory whole.
MOST_WHOLE_BYTES = 200_000_000
MOST_SHEET_CELLS = 5_000_000

#: Logs are read in blocks of at most this size.
BLOCK_CELLS = 4_000_000
BLOCK_BYTES = 24_000_000
