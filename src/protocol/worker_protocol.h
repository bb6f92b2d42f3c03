/* What the host and a worker say to each other. A worker is `infermeter-runner --worker`; it talks
 * on descriptor 3, holds one runtime and one model, and quits at EOF. Integers are decimal, shapes
 * are as in protocol/shape.h, types as in protocol/dtype.h. A list of records is a run of fields in
 * which the record's first key starts the next record. What is unknown is left out.
 *
 * PEAK      Needs no runtime. time_ns; records {cpu (-1: any), cache_bytes (repeated: what this
 *           thread reads to time each cache)}, one for each thread; memory_bytes (what all
 *           read together to time the memory; the first request decides it).
 *        -> memory_bytes (as granted), cpu_ns, and RUN's fields on waiting; DATA: fields, records
 *           {type ("f32", "int8", "f16", "bf16", "read"), instructions, status ("ok", "trapped",
 *           "wrong"), per_s (MACs or bytes, of all threads), level (from 0), lower_bound=1}.
 *
 * DESCRIBE  runtime (its name), library (path), cpus ("0,2,3"; pins the
 *           worker before any thread starts). Opens the library; comes first, once.
 *        -> runtime, version, cpus (read back), baseline_rss_bytes (library open, no model);
 *           with list_devices=1 also device (repeated).
 *
 * LOAD      model (path), and each only if the user chose it: device, threads, streams (a number or
 *           "auto"), hint ("latency", "throughput", "cumulative_throughput", "none"), precision
 *           ("f32", "f16", "bf16", ...), pin ("yes", "no"), cache_dir, input_type, output_type,
 *           property ("KEY=VALUE", repeated), profile=1, finalize=1;
 *           model_offset and model_bytes, if the file is a bundle that holds the model;
 *           prompt_batch, ubatch, cache_type, flash_attention ("on", "off", "auto"), gpu_layers;
 *           content (for caches: a checksum that covers external weights too);
 *           api ("sync", "async"), requests (0: the runtime's optimum);
 *           records {input (name), shape} for each input whose shape is open or changed, with
 *           common_shape (open where they differ) if later sets have other shapes, and with key
 *           (repeated) for a map;
 *           signature (of a TFLite model); stateful=1 (it may keep a state between inferences);
 *           dim ("NAME=N", repeated) for named dimensions; batch, if the host changed it;
 *           open_dim, the size of any dimension that is still open; workload (not of a decoder).
 *        -> load_ns, loaded_rss_bytes, load_peak_rss_bytes, requests (as created), group (how many
 *           must be submitted together, such as 4 behind BATCH; else 1), api (as it will run);
 *           effective.<name> for device, threads, streams, hint, precision, loaded_from_cache and
 *           so on, read back from the runtime; records {warning (code), message};
 *           records {input (name), type, shape} as the runtime presents them; the name is empty
 *           if the file gives none. A sequence or a map is one tensor, with a first axis for its
 *           elements.
 *           With inputs_only=1, the answer is only those records, with open shapes left open and
 *           dim_name for each axis if the runtime has names. The worker can then do no more.
 *           With ahead=1, an empty answer comes before the work, so that the link is free and
 *           several workers can load at once. The next request must be LOADED.
 *
 * LOADED -> the answer to that LOAD, or its error.
 *
 * INPUT     index (in LOAD's answer), set (from 0), shape (if it is not LOAD's), path (a file of
 *           exactly the tensor's bytes). For strings it holds each element followed by a NUL.
 *           Inference i uses set i modulo the number of sets. Copying, reshaping and resetting a
 *           state are never timed.
 *
 * RUN       iterations and/or time_ns (with both, until both are met); limit (at most this many,
 *           up to IM_MAX_ROUND_SAMPLES); warmup (untimed inferences first); period_ns (paced: start
 *           i is due at i x period); continues=1 (as late as the previous RUN ended). Counts round
 *           up to a multiple of `group`, and if the sets' shapes vary, of their number.
 *        -> DATA: per inference, little-endian i64 start_ns (the target's monotonic clock) and
 *           i64 duration_ns, in the order of their numbers, which begin at first_number.
 *           wall_ns (first submit to last completion), cpu_ns (all threads, same span),
 *           missed (paced starts that were late by more than a period), peak_rss_bytes (the
 *           sample buffer left out); records {warning, message} that arose since LOAD;
 *           wait_ns (all threads, ready and not running), slice ("FIRST COUNT WAIT_NS BESIDE",
 *           for each slice of samples that waited, or ran beside other programs' threads);
 *           busy_ns and stolen_ns (of the cores that it may use) and
 *           own_ns (its part of the first), all with the warm-up; asleep_ns (suspended).
 *
 * OUTPUTS   set (0 if left out). Runs once on that.
 *        -> records {output (name), type, shape, bytes}; DATA: their bytes, in that order.
 *
 * FEED      Its payload is bytes, which the worker adds to those that it holds for the next INFER.
 *
 * INFER     sets; records {shape, bytes}, one for each input of each set, which divide what was
 * fed. Runs once on each set, untimed. The sets of INPUT are forgotten.
 *        -> for each set, OUTPUTS's records and then set_end; DATA: their bytes; sets (how many
 *           ran). If the runtime failed on the next one, also ERROR's kind and message.
 *
 * PROPERTIES -> DATA: fields, records {name, value, device (who answered)}.
 *
 * PROFILE   Needs profile=1.
 *        -> inferences (since LOAD), kind, and DATA:
 *           "openvino-counters": fields, records {name, op, kernel, status ("executed", "not_run",
 *               "optimized_out"), mean_us}, running means since LOAD; may be asked repeatedly.
 *           "onnxruntime-trace": the profiler's file as it is; once only. A decoder adds `calls`,
 *               an im_call_mark for each run in the file.
 *           "litert-events": fields, records {run, name, type, index, subgraph, elapsed_us} of the
 *               first `runs` inferences since the last PROFILE; those past 20 MB are dropped. Of
 *               type "operator", index is the model's own, or past its last for what was added; of
 *               type "delegate_operator", it counts the kernels of one partition. A decoder adds
 *               the `signature` that these are of; a call of another is one event of type "call".
 *           "llamacpp-nodes": fields, records {name, op, type, shape, buffer, weight, weight_type,
 *               weight_buffer, sources (earlier records, from 0), times_ns (of each timed feed),
 *               and summed over those: macs, bytes}. Lists are parted by blanks.
 *
 * FINALIZED Needs finalize=1; best asked after an inference, which settles dynamic shapes.
 *        -> kind ("openvino-xml", "onnx", "litert-events" of the last inference, or "none", as
 *           from llama.cpp, whose PROFILE has the graph; with `reason`), and DATA.
 *
 * A decoder's inference is a request: a prompt, and the tokens that follow it. That changes these:
 *
 * LOAD      prompt_tokens (asks for a decoder), new_tokens, depth (tokens in the cache before the
 *           prompt); phase ("prefill" or "decode": an inference is then only the prompt, or only
 *           one new token); vocabulary, if the host knows it; trait ("NAME=VALUE", repeated).
 *        -> also vocabulary and cache_bytes, and no inputs.
 * PROMPT    path (a file of depth + prompt_tokens little-endian i32). In place of INPUT.
 * RUN    -> also fill_ns (spent filling the cache, which no other figure includes). Without a
 *           phase: tokens_each, token (repeated: those of the last request), and ahead of the
 *           samples in DATA an i64 duration_ns for each token of each request.
 * OUTPUTS-> the logits that follow the prompt.
 * LOGITS    reset=1 (forget all tokens first), token (repeated: those to feed next, up to the
 *           prompt's end). The worker then has no prompt.
 *        -> as OUTPUTS: the logits that follow them, as float32. */
#ifndef IM_PROTOCOL_WORKER_PROTOCOL_H
#define IM_PROTOCOL_WORKER_PROTOCOL_H

enum {
    IM_WORKER_DESCRIPTOR = 3,
    IM_SAMPLE_BYTES = 16,
    IM_MAX_ROUND_SAMPLES = 1 << 20,
    IM_TOKEN_TIME_BYTES = 8,
    IM_MAX_NEW_TOKENS = 1 << 15, /* so that they fit in RUN's answer */
    IM_MAX_PROMPT_TOKENS = 1 << 24,
    IM_FILL_TOKENS = 128, /* in a feed that only fills the cache, unless the prompt is longer */
};

enum im_phase { IM_PHASE_BOTH, IM_PHASE_PREFILL, IM_PHASE_DECODE };

#endif
