"""No reader of a short text trips over a mutated one."""

import json

from harness import LIMITS, fuzz

SIZES = {"vocab_size": 49152, "num_hidden_layers": 30, "num_attention_heads": 9, "hidden_size": 576}
TEXTS = [
    "n01440764 tench, Tinca tinca\r\n1: goldfish\ngreat_white_shark\n",
    json.dumps({"model_type": "llama", "text_config": SIZES, "n_positions": "8192"}),
    json.dumps({"model": {"type": "llama", "context_length": 8192.0, "decoder": SIZES}}),
    "p99_ms<=20",
    "cosine >= 99%",
    "threads=1,2",
    "shape=x[1,3,8,8],x[2,3,8,8]",
    "set=KEY=a,b",
    "API_TOKEN=https://user:word@host/path?key=value&n=1",
    "https://user:word@host?key=a/b&mail=c@d",
    "{url:https://host?key=://a,token:b}",
]


def test_fuzz(tmp_path):
    for number, text in enumerate(TEXTS):
        # The target names its file by the parity of the size.
        (tmp_path / f"{number}a").write_text(text)
        (tmp_path / f"{number}b").write_text(text + " ")
    fuzz("short_texts", [*sorted(tmp_path.iterdir()), LIMITS], runs=400)
