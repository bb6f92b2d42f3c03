"""Measuring on phones and boards."""

import models
import pytest
from rigs import NAMES

QUICK = ("--iterations", 3, "--warmup", 1)


@pytest.mark.parametrize("name", NAMES)
def test_a_real_runtime_is_deployed_and_measured(im, rig, tmp_path, name):
    machine = rig.machines[name]
    result = rig.enter(im).json(
        "bench", models.relu(tmp_path / "m.onnx"), *QUICK, "--on", machine.on
    )
    assert (result["status"], result["iterations"]) == ("ok", 3)
    assert result["target"]["name"] == machine.on
    assert not machine.runners()
