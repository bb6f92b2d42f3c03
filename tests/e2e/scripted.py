"""A runtime that misbehaves on cue. It passes for ONNX Runtime 1.21.0, and copies x [1,8] to y.

    im("bench", scripted.model(tmp_path / "m.onnx", "run@3 crash"),
       "--runtime", scripted.runtime(tmp_path))

A script stands in the model, in the library, or in `--env IM_SCRIPT=...`; all three apply. It is
statements with ";" between them, each `EVENT [CONDITION...] ACTION`.

Events      open (within dlopen; not from a model), load, run;
            of a decoder, prefill (several tokens) and decode, numbered by the first one's position
Conditions  in this order: @N (inference N of this process, from 0), >N (those after it),
            %N (each Nth), threads=N, once PATH (only if PATH is absent; makes it),
            again PATH (the reverse)
Actions     sleep US, spin US, drift US (sleeps US times the inference's number),
            fill N (makes each output N), hold MB (takes that much memory),
            print TEXT (stdout), warn TEXT (stderr), fail TEXT (an error from load or run),
            log TEXT (an error in the runtime's log, from load or run),
            note PATH (appends "PID EVENT NUMBER PROVIDER"), exit STATUS, crash (SIGSEGV), hang

It gives no profile and no finalized graph.
"""

import shutil

import decoder_models
import models
import onnx
import tiny_llama
from harness import BUILD


def runtime(folder, script=""):
    """Writes the library below the folder, and returns its path for --runtime or `runtimes add`."""
    path = folder / "scripted" / "libonnxruntime.so.1.21.0"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((BUILD / "libscripted.so").read_bytes() + _marked(script).encode())
    return path


def model(path, script=""):
    """Writes a model, which real runtimes run too."""
    proto = onnx.load(models.relu(path))
    onnx.helper.set_model_props(proto, {"script": _marked(script)})
    onnx.save(proto, path)
    return path


def decoder(folder, script="", weights=None):
    """Writes a language model with a vocabulary of 8. `weights` names a file to keep them in."""
    path = decoder_models.optimum(folder, tiny_llama.weights(vocabulary=8))
    proto = onnx.load(path)
    onnx.helper.set_model_props(proto, {"script": _marked(script)})
    onnx.save(proto, path, save_as_external_data=bool(weights), location=weights)
    return path


def drivers(folder, adapters):
    """The environment of a machine whose drivers all list `adapters`; see scripted/drivers.c."""
    (folder := folder / "drivers").mkdir(exist_ok=True)
    for name in ["libvulkan.so.1", "libOpenCL.so.1", "libcuda.so.1", "libneuralnetworks.so"]:
        shutil.copy(BUILD / "libdrivers.so", folder / name)
    return {"LD_LIBRARY_PATH": str(folder), "IM_ADAPTERS": adapters}


def _marked(script):
    return f"<script>{script}</script>"
