"""Compiles the loops that every command uses, so that the first one need not wait for them."""

from storage.simulated_logs import simulated_rows
from tunneling.pipeline import Pipeline
from tunneling.simulator.scenario import Scenario

if __name__ == "__main__":
    scenario = Scenario(kind="gripper", period_s=10, boring_share=0.8)
    pipeline, rows = Pipeline(scenario.machine()), simulated_rows(scenario, 2000)
    for start in range(0, len(rows), 100):
        pipeline.feed(rows.take(slice(start, start + 100)))
        pipeline.pause()
