"""Times a maker's own generating library on one thread. It runs in those libraries' environment.

Usage: LIBRARY FOLDER PROMPT_TOKENS NEW_TOKENS REQUESTS. Prints the prompt's ids, the greedy tokens
after it, and the median rates of the requests, after one that warms up.
"""

import functools
import json
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

# After random ids a model repeats itself, which even a wrong cache would reproduce.
STORY = """The ferry left the harbour an hour late, because a truck full of apples had stalled on
the ramp. Marta stood at the rail with her grandfather's map, which showed three islands where the
captain's chart showed only two. She had asked the harbour master, the baker and a boy who mended
nets, and each of them had told her a different story about the third one. By noon the fog had
closed in, the engine had slowed to a murmur, and the other passengers had gone below to play
cards. Then she heard a bell, far off to the left, where there should have been nothing but water.
She ran to the bridge and told the captain, who put down his cup, looked at her for a long time,
and said that he had been waiting for forty years for somebody else to hear it.""".replace(
    "\n", " "
)

Rates = tuple[float, float]  # prefill and decode, in tokens a second


@dataclass
class Loaded:
    prompt: list[int]
    greedy: list[int]
    request: Callable[[], Rates]


def onnxruntime(folder: Path, prompt_tokens: int, new_tokens: int) -> Loaded:
    import onnxruntime_genai as genai

    config = genai.Config(str(folder))
    config.overlay('{"model": {"decoder": {"session_options": {"intra_op_num_threads": 1}}}}')
    model = genai.Model(config)
    prompt = genai.Tokenizer(model).encode(STORY)[:prompt_tokens].tolist()

    def generate() -> tuple[Rates, list[int]]:
        options = genai.GeneratorParams(model)
        options.set_search_options(do_sample=False, max_length=prompt_tokens + new_tokens)
        generator = genai.Generator(model, options)
        start = time.perf_counter()
        generator.append_tokens(prompt)
        prefilled = time.perf_counter()
        generator.generate_next_token()
        first = time.perf_counter()
        for _ in range(new_tokens - 1):
            generator.generate_next_token()
        rate = (new_tokens - 1) / (time.perf_counter() - first)
        tokens = generator.get_sequence(0)[prompt_tokens:].tolist()
        return (prompt_tokens / (prefilled - start), rate), tokens

    return Loaded(prompt, generate()[1], lambda: generate()[0])


def openvino(folder: Path, prompt_tokens: int, new_tokens: int, attention: str = "PA") -> Loaded:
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
    prompt = pipeline.get_tokenizer().encode(STORY).input_ids.data[0, :prompt_tokens].tolist()

    def generate() -> tuple[Rates, list[int]]:
        result = pipeline.generate(ov.Tensor(np.array([prompt], np.int64)), options)
        figures = result.perf_metrics
        prefill_rate = 1000 * prompt_tokens / figures.get_ttft().mean
        return (prefill_rate, 1000 / figures.get_tpot().mean), list(result.tokens[0])

    return Loaded(prompt, generate()[1], lambda: generate()[0])


def litert(folder: Path, prompt_tokens: int, new_tokens: int) -> Loaded:
    """It takes and gives only text, and begins each prompt with the start token."""
    import litert_lm

    engine = litert_lm.Engine(
        str(next(folder.glob("*.litertlm"))),
        backend=litert_lm.Backend.CPU(thread_count=1),
        cache_dir=str(Path.cwd()),
        enable_benchmark=True,
    )
    prompt = [engine.bos_token_id, *engine.tokenize(STORY)][:prompt_tokens]

    def generate() -> tuple[Rates, list[int]]:
        with engine.create_session(
            apply_prompt_template=False,
            sampler_config=litert_lm.SamplerConfig(top_k=1),
            max_output_tokens=new_tokens,
        ) as session:
            session.run_prefill([engine.detokenize(prompt[1:])])
            tokens = engine.tokenize(session.run_decode().texts[0])
            told = session.get_benchmark_info()
        return (told.last_prefill_tokens_per_second, told.last_decode_tokens_per_second), tokens

    return Loaded(prompt, generate()[1], lambda: generate()[0])


LIBRARIES: dict[str, Callable[[Path, int, int], Loaded]] = {
    "onnxruntime": onnxruntime,
    "openvino": openvino,
    "openvino-sdpa": functools.partial(openvino, attention="SDPA"),
    "litert": litert,
}


def main() -> None:
    library, folder, prompt_tokens, new_tokens, count = sys.argv[1:]
    loaded = LIBRARIES[library](Path(folder), int(prompt_tokens), int(new_tokens))
    prefills, decodes = zip(*(loaded.request() for _ in range(int(count))), strict=True)
    medians = {"prefill": statistics.median(prefills), "decode": statistics.median(decodes)}
    print(json.dumps(medians | {"prompt": loaded.prompt, "tokens": loaded.greedy}))


if __name__ == "__main__":
    main()
