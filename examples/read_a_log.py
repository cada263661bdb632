"""Cut a log into cycles from Python: python examples/read_a_log.py SITE_FILE LOG"""

import sys

import polars as pl

import borewise

site_file, log = sys.argv[1:]
machine = borewise.load_site(site_file).machine()
samples = borewise.read_log(log, machine)

pipeline = borewise.Pipeline(machine)
closed = [pipeline.feed(block)["cycles"] for block in samples.iter_slices(1_000)]
cycles = pl.concat([*closed, pipeline.open_cycle()])

print(f"{len(samples):,} rows, {len(cycles)} cycles")
print(cycles.select("start_time", "end_time", "advance_mm", "thrust_kn", "provisional"))
