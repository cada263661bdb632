import json
from datetime import datetime

import numpy as np
import pytest

from storage.project import Project
from storage.simulated_logs import simulated_rows
from streams.messages import to_messages
from tunneling.pipeline import Pipeline
from tunneling.simulator.scenario import Scenario


@pytest.mark.parametrize("kind", ["gripper", "shield"])
def test_messages_say_the_same_as_the_archive(demo, kind):
    project = Project(demo)
    machine = project.site().machine(kind)
    rows = simulated_rows(Scenario(kind, seed=2, period_s=5, boring_share=0.8), 4000)
    rows.column("torque_knm")[3000:] = np.nan
    pipeline = Pipeline(machine)
    outputs = pipeline.feed(rows.take(slice(500)))
    pipeline.configure(machine, project.served_models(machine))
    outputs.extend(pipeline.feed(rows.take(slice(500, None))))

    def with_times(message):
        times = {name: at for name, at in message.items() if name.endswith("time") and at}
        return message | {name: datetime.fromisoformat(at) for name, at in times.items()}

    for table in ("cycles", "gec", "intervals", "policy", "alerts"):
        sent = [pair for block in outputs.blocks[table] for pair in to_messages(table, block)]
        assert {key for key, _ in sent} == {kind}
        found = [json.loads(text, object_hook=with_times) for _, text in sent]
        assert found == outputs.frame(table).to_dicts()
