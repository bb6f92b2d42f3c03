"""Times a maker's own generating library on one thread. It runs in those libraries' environment.

Usage: LIBRARY FOLDER TOKENS.npy NEW_TOKENS REQUESTS. Prints the medians over the requests, after
one that warms up, and the greedy tokens if the library tells them.
"""

import functools
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

# A request gives its prefill and decode rates, and its tokens.
Outcome = tuple[float, float, list[int] | None]
Request = Callable[[], Outcome]


def onnxruntime(folder: Path, prompt: list[int], new_tokens: int) -> Request:
    import onnxruntime_genai as genai

    config = genai.Config(str(folder))
    config.overlay('{"model": {"decoder": {"session_options": {"intra_op_num_threads": 1}}}}')
    model = genai.Model(config)

    def request() -> Outcome:
        options = genai.GeneratorParams(model)
        options.set_search_options(do_sample=False, max_length=len(prompt) + new_tokens)
        generator = genai.Generator(model, options)
        start = time.perf_counter()
        generator.append_tokens(prompt)
        prefilled = time.perf_counter()
        generator.generate_next_token()
        first = time.perf_counter()
        for _ in range(new_tokens - 1):
            generator.generate_next_token()
        rate = (new_tokens - 1) / (time.perf_counter() - first)
        tokens = generator.get_sequence(0)[len(prompt) :].tolist()
        return len(prompt) / (prefilled - start), rate, tokens

    return request


def openvino(folder: Path, prompt: list[int], new_tokens: int, attention: str = "PA") -> Request:
    import openvino as ov
    import openvino_genai as genai

    settings: dict[str, object] = {"INFERENCE_NUM_THREADS": 1, "ATTENTION_BACKEND": attention}
    if attention == "PA":
        # Otherwise each request after the first would skip its prefill.
        scheduler = genai.SchedulerConfig()
        scheduler.enable_prefix_caching = False
        settings["scheduler_config"] = scheduler
    pipeline = genai.LLMPipeline(str(folder), "CPU", **settings)
    options = genai.GenerationConfig(max_new_tokens=new_tokens, ignore_eos=True)

    def request() -> Outcome:
        result = pipeline.generate(ov.Tensor(np.array([prompt], np.int64)), options)
        figures = result.perf_metrics
        prefill_rate = 1000 * len(prompt) / figures.get_ttft().mean
        return prefill_rate, 1000 / figures.get_tpot().mean, list(result.tokens[0])

    return request


def litert(folder: Path, prompt: list[int], new_tokens: int) -> Request:
    """Its benchmark makes up the prompt, and loads the model for each request."""
    import litert_lm

    benchmark = litert_lm.Benchmark(
        str(next(folder.glob("*.litertlm"))),
        backend=litert_lm.Backend.CPU(thread_count=1),
        prefill_tokens=len(prompt),
        decode_tokens=new_tokens,
        cache_dir=str(Path.cwd()),
    )

    def request() -> Outcome:
        told = benchmark.run()
        return told.last_prefill_tokens_per_second, told.last_decode_tokens_per_second, None

    return request


LIBRARIES: dict[str, Callable[[Path, list[int], int], Request]] = {
    "onnxruntime": onnxruntime,
    "openvino": openvino,
    "openvino-sdpa": functools.partial(openvino, attention="SDPA"),
    "litert": litert,
}


def main() -> None:
    library, folder, prompt, new_tokens, count = sys.argv[1:]
    request = LIBRARIES[library](Path(folder), np.load(prompt).tolist(), int(new_tokens))
    request()
    prefills, decodes, tokens = zip(*(request() for _ in range(int(count))), strict=True)
    medians = {"prefill": statistics.median(prefills), "decode": statistics.median(decodes)}
    print(json.dumps(medians | {"tokens": tokens[-1]}))


if __name__ == "__main__":
    main()
