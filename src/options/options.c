/* The table of shared options. Aliases are benchmark_app's spellings, C++ and Python. */
#include <string.h>

#include "options/secrets.h"
#include "options/settings.h"
#include "protocol/dtype.h"
#include "protocol/fields.h"
#include "protocol/worker_protocol.h"

static char *check_pair(const char *text, struct im_error *err) {
    if (im_secrets_are_hidden(text)) {
        im_fail(err, IM_ERR_USAGE, "'%.200s' is how a hidden value is shown; give the value", text);
        return NULL;
    }
    size_t name_length = strcspn(text, "=");

    /* Names are never hidden, so half of a URL must not pass for one. */
    if (name_length && text[name_length] && !g_strstr_len(text, (gssize)name_length, "://"))
        return g_strdup(text);
    g_autofree char *shown = im_secrets_hide_urls(text);

    im_fail(err, IM_ERR_USAGE, "'%.200s' is not of the form NAME=VALUE", shown);
    return NULL;
}

/* Runtimes write types as "f32" and "i8". */
static char *check_type(const char *text, struct im_error *err) {
    static const char *const short_names[] = {"f32", "f16", "bf16", "f64", "i8",  "u8",  "i16",
                                              "u16", "i32", "u32",  "i64", "u64", "bool"};
    enum im_dtype type = im_dtype_from_name(text);

    for (size_t i = 0; i < G_N_ELEMENTS(short_names); i++) {
        if (im_dtype_from_name(short_names[i]) == type)
            return g_strdup(short_names[i]);
    }
    im_fail(err, IM_ERR_USAGE, "'%.200s' is not a type such as f32, f16, bf16, i8 or u8", text);
    return NULL;
}

static char *check_precision(const char *text, struct im_error *err) {
    return strchr(text, ':') || strcmp(text, "dynamic") == 0 ? g_strdup(text)
                                                             : check_type(text, err);
}

static char *check_streams(const char *text, struct im_error *err) {
    int64_t count;

    if (g_ascii_strcasecmp(text, "auto") == 0)
        return g_strdup("auto");
    if (strchr(text, ':'))
        return g_strdup(text);
    if (im_parse_int(text, &count) && count >= 1)
        return g_strdup_printf("%jd", (intmax_t)count);
    im_fail(err, IM_ERR_USAGE, "'%.200s' is neither a count from 1 nor 'auto'", text);
    return NULL;
}

static const char *const hints[] = {"latency", "throughput", "cumulative_throughput", "none", NULL};

static char *check_hint(const char *text, struct im_error *err) {
    g_autofree char *hint = g_ascii_strdown(text, -1);

    if (strcmp(hint, "tput") == 0 || strcmp(hint, "ctput") == 0)
        return g_strdup(hint[0] == 'c' ? "cumulative_throughput" : "throughput");
    if (g_strv_contains(hints, hint))
        return g_steal_pointer(&hint);
    im_fail(err, IM_ERR_USAGE,
            "'%.200s' is not one of: latency, throughput, cumulative_throughput, none", text);
    return NULL;
}

/* Which types there are is the runtime's to say. */
static char *check_cache_type(const char *text, struct im_error *err) {
    g_autofree char *lower = g_ascii_strdown(text, -1);

    if (g_regex_match_simple("^[a-z0-9_]+(/[a-z0-9_]+)?\\z", lower, 0, 0))
        return g_steal_pointer(&lower);
    im_fail(err, IM_ERR_USAGE, "'%.200s' is not a type such as f16, q8_0 or q8_0/f16", text);
    return NULL;
}

static const char *const flash_modes[] = {"on", "off", "auto", NULL};

/* llama-bench writes 1 and 0, and YAML reads on and off as true and false. */
static char *check_flash_attention(const char *text, struct im_error *err) {
    static const char *const spellings[] = {"on|1|true|yes", "off|0|false|no", "auto"};

    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        g_autofree char *pattern = g_strdup_printf("^(%s)\\z", spellings[i]);

        if (g_regex_match_simple(pattern, text, G_REGEX_CASELESS, 0))
            return g_strdup(flash_modes[i]);
    }
    im_fail(err, IM_ERR_USAGE, "'%.200s' is not one of: on, off, auto", text);
    return NULL;
}

#define FIELD(member) .offset = offsetof(struct im_settings, member)
#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})
#define EXAMPLES(...) .examples = ((const char *const[]){__VA_ARGS__, NULL})
#define METHOD .role = IM_ROLE_METHOD
#define NO_ROLE .role = IM_ROLE_NONE
#define RUNTIME .group = IM_OPTIONS_RUNTIME
#define SHAPE .group = IM_OPTIONS_SHAPE
#define INPUT .group = IM_OPTIONS_INPUT
#define LENGTH .group = IM_OPTIONS_LENGTH
#define TARGET .group = IM_OPTIONS_TARGET
#define CONNECTION .group = (IM_OPTIONS_TARGET | IM_OPTIONS_CONNECTION)

enum { WEEK_S = 7 * 24 * 3600 };

/* clang-format off */
const struct im_option im_options[] = {
    {.name = "runtime", .value = "NAME[@VERSION]", FIELD(runtime), RUNTIME,
     NO_ROLE,
     .help = "A runtime, or the path of one. Default: the format's own, else any that reads it."},
    {.name = "device", .aliases = "-d --target_device", .value = "NAME", FIELD(device), RUNTIME,
     EXAMPLES("CPU", "GPU", "NPU", "AUTO"), .unset = "CPU", .any_case = true,
     .help = "The processor in the target: CPU, GPU, NPU, or a runtime's own name, such as "
             "BATCH:CPU(4) or CUDA. Default: CPU."},
    {.name = "threads", .aliases = "-nthreads --number_threads", .value = "N", FIELD(threads),
     RUNTIME, .type = IM_OPTION_COUNT, .min = 0, .max = 4096, .unset = "0",
     .help = "Threads for inference. Default, or 0: the runtime's choice."},
    {.name = "streams", .aliases = "-nstreams --number_streams", .value = "N|auto", FIELD(streams),
     RUNTIME, .check = check_streams, .unset = "1",
     .help = "OpenVINO's parallel streams."},
    {.name = "requests", .aliases = "-nireq --number_infer_requests", .value = "N", FIELD(requests),
     RUNTIME, .type = IM_OPTION_COUNT, .min = 0, .max = 1024, .unset = "1",
     .help = "Inferences in flight. Default, or 0: one if synchronous, else the runtime's optimum."},
    {.name = "api", .aliases = "-api --api_type", .value = "sync|async", FIELD(api), RUNTIME,
     CHOICES("sync", "async"), .unset = "sync",
     .help = "How inferences are started. Default: sync, unless --requests, --streams or --hint "
             "ask for several at a time."},
    {.name = "hint", .aliases = "-hint --perf_hint", .value = "NAME", FIELD(hint), RUNTIME,
     .choices = hints, .check = check_hint, .unset = "none",
     .help = "What the runtime sets itself up for: latency, throughput, cumulative_throughput or "
             "none."},
    {.name = "precision", .aliases = "-infer_precision", .value = "TYPE", FIELD(precision), RUNTIME,
     .check = check_precision,
     EXAMPLES("f32", "f16", "bf16"),
     .help = "What the runtime computes in: f32, f16, bf16."},
    {.name = "input-type", .aliases = "-ip --input_precision", .value = "TYPE", FIELD(input_type),
     RUNTIME, .check = check_type,
     .help = "Feed this type and time its conversion too (OpenVINO)."},
    {.name = "output-type", .aliases = "-op --output_precision", .value = "TYPE",
     FIELD(output_type), RUNTIME, .check = check_type,
     .help = "Convert the outputs to this type (OpenVINO)."},
    {.name = "pin", .aliases = "-pin --infer_threads_pinning", .value = "yes|no", FIELD(pin),
     RUNTIME, CHOICES("yes", "no"),
     .help = "Whether the runtime pins its own threads. See also --cpus."},
    {.name = "cache-dir", .aliases = "-cache_dir -cdir", .value = "DIR", FIELD(cache_dir), RUNTIME,
     .type = IM_OPTION_PATH, METHOD,
     .help = "Keep the compiled model in this folder on the target, and time a cached load too."},
    {.name = "prompt-batch", .value = "N", FIELD(prompt_batch), RUNTIME, .type = IM_OPTION_COUNT,
     .min = 1, .max = 1 << 24,
     .help = "The most tokens in one call of llama.cpp: llama-bench's -b. Default: 2048."},
    {.name = "ubatch", .aliases = "-ub --ubatch-size", .value = "N", FIELD(ubatch), RUNTIME,
     .type = IM_OPTION_COUNT, .min = 1, .max = 1 << 24,
     .help = "The most tokens that llama.cpp computes at once. Default: 512."},
    {.name = "cache-type", .value = "TYPE[/TYPE]", FIELD(cache_type), RUNTIME,
     .check = check_cache_type, EXAMPLES("f32", "f16", "q8_0", "q4_0"),
     .help = "The type of a language model's KV cache, or those of its keys and of its values."},
    {.name = "flash-attention", .aliases = "-fa --flash-attn", .value = "on|off|auto",
     FIELD(flash_attention), RUNTIME, .choices = flash_modes, .check = check_flash_attention,
     .unset = "auto",
     .help = "llama.cpp's fused attention. Default: auto, or off in a build that has no auto."},
    {.name = "gpu-layers", .aliases = "-ngl --n-gpu-layers", .value = "N", FIELD(gpu_layers),
     RUNTIME, .type = IM_OPTION_COUNT, .max = 1 << 16,
     .help = "Layers that llama.cpp puts on the GPU. Default: all with --device GPU, else none."},
    {.name = "set", .value = "KEY=VALUE", FIELD(set), RUNTIME, .type = IM_OPTION_LIST,
     .check = check_pair, .keyed = true, .hide = im_secrets_hide_property,
     .help = "Any runtime property."},
    {.name = "config", .aliases = "-load_config", .value = "FILE", FIELD(config), RUNTIME,
     .type = IM_OPTION_LIST, .names_files = true,
     .help = "Properties from a file: benchmark_app's JSON, or KEY VALUE lines. Flags win."},
    {.name = "env", .value = "NAME=VALUE", FIELD(env), RUNTIME, .type = IM_OPTION_LIST,
     .check = check_pair, .keyed = true, .hide = im_secrets_hide,
     .help = "An environment variable for the runtime."},

    {.name = "signature", .value = "NAME", FIELD(signature), SHAPE,
     .help = "Which signature of a TFLite model runs. Default: that of its first subgraph."},
    {.name = "shape", .aliases = "-shape -data_shape", .value = "NAME[1,3,224,224],...",
     FIELD(shape), SHAPE, .type = IM_OPTION_LIST, .bracketed = true,
     .help = "Input shapes; [1,8][1,16] runs each in turn. A model's only input needs no name."},
    {.name = "dim", .value = "NAME=N", FIELD(dim), SHAPE, .type = IM_OPTION_LIST,
     .check = check_pair, .keyed = true,
     .help = "A named dimension, in every input that has it."},
    {.name = "batch", .aliases = "-b --batch_size", .value = "N", FIELD(batch), SHAPE,
     .type = IM_OPTION_COUNT, .min = 1, .max = 1 << 20, .unset = "1",
     .help = "Items per inference."},
    {.name = "layout", .aliases = "-layout", .value = "NAME[NCHW]", FIELD(layout), SHAPE,
     .type = IM_OPTION_LIST, .bracketed = true,
     .help = "Which dimension is which, where the guess is wrong."},
    {.name = "workload", .value = "infer|generate", FIELD(workload), SHAPE,
     CHOICES("infer", "generate"),
     .help = "Time one call, or generate tokens. Default: a language model generates."},
    {.name = "prompt-tokens", .value = "N", FIELD(prompt_tokens), SHAPE, .type = IM_OPTION_COUNT,
     .min = 1, .max = IM_MAX_PROMPT_TOKENS,
     .help = "Length of a language model's prompt. Default: 128, or all of --tokens."},
    {.name = "new-tokens", .value = "N", FIELD(new_tokens), SHAPE, .type = IM_OPTION_COUNT,
     .min = 1, .max = IM_MAX_NEW_TOKENS,
     .help = "Tokens to generate after the prompt. Default: 32."},
    {.name = "depth", .value = "N", FIELD(depth), SHAPE, .type = IM_OPTION_COUNT,
     .max = IM_MAX_PROMPT_TOKENS, .unset = "0",
     .help = "Tokens that are in the KV cache before the prompt. Default: 0."},

    {.name = "input", .aliases = "-i --paths_to_input", .value = "[NAME=]PATH", FIELD(input), INPUT,
     .type = IM_OPTION_LIST, .names_files = true,
     .help = "A file or a folder: images, WAV, .npy, .npz, .pb, CSV, .bin. Default: generated."},
    {.name = "fill", .value = "NAME=VALUE", FIELD(fill), INPUT, .type = IM_OPTION_LIST,
     .check = check_pair, .keyed = true,
     .help = "Fill an input with one value, or with random ones from NAME=LOW..HIGH."},
    {.name = "tokens", .value = "FILE", FIELD(tokens), INPUT, .type = IM_OPTION_PATH,
     .names_files = true,
     .help = "A language model's token ids, as .npy or .csv. Default: seeded ones."},
    {.name = "seed", .value = "N", FIELD(seed), INPUT, .type = IM_OPTION_COUNT, .unset = "0",
     .help = "Seed of the generated inputs. Default: 0."},
    {.name = "sample-rate", .value = "HZ", FIELD(sample_rate_hz), INPUT, .type = IM_OPTION_COUNT,
     .min = 1, .max = 1 << 24,
     .help = "The sample rate of the model's sound, for the real-time factor."},
    {.name = "preprocess", .value = "imagenet|inception", FIELD(preprocess), INPUT,
     CHOICES("imagenet", "inception"),
     .help = "Prepare images as published scores assume: resize, crop 87.5%, and normalize RGB by "
             "ImageNet's mean and deviation, or to -1..1. The next options change a part of that."},
    {.name = "crop", .value = "PERCENT", FIELD(crop), INPUT, .type = IM_OPTION_PERCENT, .min = 10,
     .max = 100,
     .help = "Keep an image's proportions, and take this much of its shorter side from the centre. "
             "Default: stretch it."},
    {.name = "mean-values", .value = "[R,G,B]", FIELD(mean_values), INPUT, .bracketed = true,
     .help = "Subtract these from an image's channels, before timing."},
    {.name = "scale-values", .value = "[R,G,B]", FIELD(scale_values), INPUT, .bracketed = true,
     .help = "Then divide the channels by these."},
    {.name = "channel-order", .value = "rgb|bgr", FIELD(channel_order), INPUT, CHOICES("rgb", "bgr"),
     .help = "The order of an image's channels. Default: bgr for OpenVINO IR, else rgb."},
    {.name = "resize", .value = "linear|cubic|nearest", FIELD(resize), INPUT,
     CHOICES("linear", "cubic", "nearest"), .unset = "linear",
     .help = "How images are fitted to the input. Default: linear."},

    {.name = "iterations", .aliases = "-niter --number_iterations", .value = "N", FIELD(iterations),
     LENGTH, .type = IM_OPTION_COUNT, .min = 1, .max = 1 << 25, METHOD,
     .help = "Inferences per round. Default: a few seconds, over several fresh processes."},
    {.name = "time", .aliases = "-t", .value = "SECONDS", FIELD(time_s), LENGTH,
     .type = IM_OPTION_SECONDS, .min = 0.001, .max = WEEK_S, METHOD,
     .help = "Length of a round. With --iterations, a round lasts until both are met."},
    {.name = "rounds", .value = "N", FIELD(rounds), LENGTH, .type = IM_OPTION_COUNT, .min = 1,
     .max = 100000, METHOD,
     .help = "Rounds of timing. Default: 1 if --iterations or --time is given."},
    {.name = "warmup", .value = "N", FIELD(warmup), LENGTH, .type = IM_OPTION_COUNT, .max = 1 << 20,
     METHOD,
     .help = "Untimed inferences after each load. Default: until the times settle."},
    {.name = "no-warmup", FIELD(no_warmup), LENGTH, .type = IM_OPTION_FLAG, .hidden = true, METHOD,
     .help = "The same as --warmup 0."},
    {.name = "trim", .value = "N", FIELD(trim), LENGTH, .type = IM_OPTION_COUNT, METHOD,
     .help = "Also give averages without each round's N fastest and N slowest times."},
    {.name = "reload", FIELD(reload), LENGTH, .type = IM_OPTION_FLAG, METHOD,
     .help = "Load the model in a fresh process for each round."},
    {.name = "keep-disturbed", FIELD(keep_disturbed), LENGTH, .type = IM_OPTION_FLAG,
     .help = "Measure under load on purpose: the median too includes waiting for other work."},
    {.name = "method", .value = "NAME", FIELD(method), LENGTH, CHOICES("steady", "modelbench"),
     METHOD, .unset = "steady",
     .help = "steady, or modelbench: 20 rounds of 50, reload, 1 warm-up, trim 10. Default: steady."},
    {.name = "rate", .aliases = "-max_irate --maximum_inference_rate", .value = "HZ",
     FIELD(rate_hz), LENGTH, .type = IM_OPTION_NUMBER, .min = 0, .max = 1e9, .unset = "0",
     .help = "Start this many inferences a second, as a camera would. Default, or 0: no pauses."},
    {.name = "percentile", .aliases = "-latency_percentile", .value = "P", FIELD(percentile),
     LENGTH, .type = IM_OPTION_COUNT, .min = 1, .max = 100, NO_ROLE,
     .help = "Report this percentile too."},
    {.name = "inference-only", FIELD(inference_only), LENGTH, .type = IM_OPTION_FLAG,
     .hidden = true, NO_ROLE,
     .help = "Always so: setting inputs is never timed."},
    {.name = "pcseq", .aliases = "-pcseq", FIELD(pcseq), LENGTH, .type = IM_OPTION_FLAG,
     .hidden = true, NO_ROLE,
     .help = "Always so: shapes that vary each get their latency."},

    {.name = "on", .value = "TARGET", FIELD(on), CONNECTION,
     EXAMPLES("local", "adb", "ssh:"), NO_ROLE,
     .help = "The machine to run on: local, ssh:[USER@]HOST[:PORT] or adb[:SERIAL]. Default: local."},
    {.name = "push-dir", .value = "DIR", FIELD(push_dir), CONNECTION, NO_ROLE,
     .help = "Where files go on a phone or board."},
    {.name = "ssh-key", .value = "FILE", FIELD(ssh_key), CONNECTION, .type = IM_OPTION_PATH,
     NO_ROLE,
     .help = "A private key. Default: whatever ssh would use."},
    {.name = "cpus", .value = "LIST", FIELD(cpus), TARGET,
     EXAMPLES("big", "little"),
     .help = "Run only on these cores: big, little, 4-7 or 0xF0."},
    {.name = "stabilize", FIELD(stabilize), TARGET, .type = IM_OPTION_FLAG, METHOD,
     .help = "Fix clocks, and turn the screen and animations off. All is restored afterwards."},
    {.name = "cooldown", .value = "SECONDS", FIELD(cooldown_s), TARGET, .type = IM_OPTION_SECONDS,
     .max = WEEK_S, NO_ROLE,
     .help = "Pause between cases, and between the rounds of --rounds."},
    {.name = "cool-to", .value = "CELSIUS", FIELD(cool_to_c), TARGET, .type = IM_OPTION_NUMBER,
     .min = 1, .max = 150, NO_ROLE,
     .help = "Before each case and round, wait until the target is this cool."},
    {.name = "timeout", .value = "SECONDS", FIELD(timeout_s), TARGET, .type = IM_OPTION_SECONDS,
     .min = 0.001, .max = WEEK_S, NO_ROLE,
     .help = "Give a case up after this long. Default: only when the runtime seems to hang."},
    {.name = "trace-link", FIELD(trace_link), CONNECTION, .type = IM_OPTION_FLAG, NO_ROLE,
     .help = "Print the messages between host and runner."},
    {0},
};
/* clang-format on */
