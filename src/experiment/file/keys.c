#include "experiment/file/keys.h"

#include <math.h>

#include "experiment/sinks/types.h"

/* OWNER is the struct that the rows below it fill. */
#define ROW(key, field, value_type, text)                                                          \
    .option.name = (key), .option.offset = offsetof(OWNER, field), .option.type = (value_type),    \
    .option.help = (text)
#define TEXT(key, field, text) ROW(key, field, IM_OPTION_TEXT, text)
#define PATH(key, field, text) ROW(key, field, IM_OPTION_PATH, text)
#define LIST(key, field, text) ROW(key, field, IM_OPTION_LIST, text)
#define FLAG(key, field, text) ROW(key, field, IM_OPTION_FLAG, text)
#define NUMBER(key, field, text) ROW(key, field, IM_OPTION_NUMBER, text)
#define SECONDS(key, field, text) ROW(key, field, IM_OPTION_SECONDS, text)
#define COUNT(key, field, low, high, text)                                                         \
    ROW(key, field, IM_OPTION_COUNT, text), .option.min = (low), .option.max = (high)
#define CHOICE(key, field, words, text) TEXT(key, field, text), .option.choices = (words)
#define NODE(key, field, node_kind, text) TEXT(key, field, text), .kind = (node_kind)
#define ITEMS(key, field, type, text) NODE(key, field, IM_KEY_ITEMS, text), .item = &(type)
#define SECTION(key, rows, text)                                                                   \
    .option.name = (key), .option.help = (text), .kind = IM_KEY_SECTION, .keys = (rows)
#define END .option.name = NULL

static const char *const modes[] = {"build", "install", "link", NULL};
static const char *const build_types[] = {"Release", "RelWithDebInfo", "Debug", "MinSizeRel", NULL};
static const char *const target_kinds[] = {"android", "linux_ssh", "local", "ios", NULL};
static const char *const compressions[] = {"gzip", "gz",   "bzip2", "bz2",   "xz",
                                           "zstd", "none", "true",  "false", NULL};

static char *check_metric(const char *text, struct im_error *err) {
    if (im_metric_find(text))
        return g_strdup(text);
    im_fail(err, IM_ERR_USAGE, "'%.200s' is no figure such as latency, throughput or p99_ms", text);
    return NULL;
}

#define OWNER struct im_model_entry
static const struct im_key model_keys[] = {
    {PATH("path", path, "A model file, hf:OWNER/REPO/PATH, or one such as builtin:mobileone-s0."),
     .required = true},
    {TEXT("name", name, "Its name in reports. Default: the file's stem.")},
    {TEXT("precision", precision, "A label; it changes nothing.")},
    {TEXT("reference", reference, "As dataset.reference, for this model.")},
    {NODE("tags", tags_node, IM_KEY_MAP, "Copied into its records as model_tags.")},
    {NODE("input_shape", input_shape, IM_KEY_ANY, "As --shape, or a list, or a list per input.")},
    {NODE("layout", layout, IM_KEY_ANY, "As --layout, or a layout per input.")},
    {NODE("mean_values", mean_values, IM_KEY_ANY, "Subtracted from each channel of an image.")},
    {NODE("scale_values", scale_values, IM_KEY_ANY, "Divide each channel of an image.")},
    {NODE("options", options_node, IM_KEY_OPTIONS, "Measuring options for this model.")},
    {END},
};
static const struct im_item_type model_type = {"model", model_keys, &(const OWNER){0},
                                               sizeof(OWNER)};
#undef OWNER

#define OWNER struct im_device_entry
static const struct im_key target_keys[] = {
    {CHOICE("kind", kind, target_kinds, "How it is reached. Default: android."), .alias = "type"},
    {TEXT("name", name, "Its device_serial in reports, if it is one machine.")},
    {TEXT("class", class_name, "Targets of one class are interchangeable in a shard.")},
    {LIST("serials", serials, "Android devices. Default: all that are attached.")},
    {TEXT("host", host, "The SSH host.")},
    {COUNT("port", port, 1, 65535, "The SSH port. Default: 22.")},
    {TEXT("username", username, "The SSH user."), .alias = "user"},
    {PATH("key_filename", key_filename, "The SSH private key."), .alias = "key_path"},
    {TEXT("password", password, "The SSH password, used if there is no key.")},
    {TEXT("push_dir", push_dir, "Where files go on the target.")},
    {FLAG("use_root", use_root, "Has no effect; see the option stabilize.")},
    {NODE("env_vars", env_vars, IM_KEY_MAP, "The runtime's environment.")},
    {LIST("setup_commands", setup_commands, "Shell commands on the target, before its cases.")},
    {LIST("cleanup_commands", cleanup_commands, "Shell commands on the target, after its cases.")},
    {NODE("options", options_node, IM_KEY_OPTIONS, "Measuring options for this target.")},
    {END},
};
static const struct im_item_type target_type = {"target", target_keys,
                                                &(const OWNER){.kind = "android"}, sizeof(OWNER)};
#undef OWNER

#define OWNER struct im_sink_entry
static const struct im_key sink_option_keys[] = {
    {COUNT("indent", indent, 0, 31, "JSON: spaces per level. Default: 2.")},
    {TEXT("sep", separator, "CSV: the separator. Default: a comma.")},
    {FLAG("index", index, "CSV: begin each row with its number.")},
    {PATH("template", template_path, "Has no effect.")},
    {END},
};
static const struct im_key sink_keys[] = {
    {PATH("path", path, "The file to write."), .required = true},
    {CHOICE("type", type, im_sink_types, "Default: from the extension.")},
    {SECTION("options", sink_option_keys, "Details of the format.")},
    {END},
};
static const struct im_item_type sink_type = {
    "sink", sink_keys, &(const OWNER){.indent = 2, .separator = ","}, sizeof(OWNER)};
#undef OWNER

#define OWNER struct im_host_entry
static const struct im_key host_keys[] = {
    {TEXT("host", host, "[USER@]HOST, reached by SSH with a key."), .required = true},
    {COUNT("port", port, 1, 65535, "The SSH port.")},
    {PATH("key_filename", key_filename, "The SSH private key.")},
    {LIST("classes", classes, "The classes of target that it has. Default: all.")},
    {COUNT("jobs", jobs, 1, IM_TARGET_LIMIT, "Shards at a time. Default: 1.")},
    {END},
};
static const struct im_item_type host_type = {"host", host_keys, &(const OWNER){.jobs = 1},
                                              sizeof(OWNER)};
#undef OWNER

#define OWNER struct im_experiment
static const struct im_key project_keys[] = {
    {TEXT("name", name, "The title of reports."), .required = true},
    {TEXT("run_id", run_id, "Names the artifacts folder and the bundle."), .required = true},
    {TEXT("description", description, "Copied into each record.")},
    {TEXT("version", version, "Copied into each record.")},
    {END},
};

static const struct im_key toolchain_keys[] = {
    {PATH("android_ndk", openvino.android_ndk, "Build for Android with this NDK.")},
    {TEXT("abi", openvino.abi, "Default: arm64-v8a.")},
    {COUNT("api_level", openvino.api_level, 1, 1000, "Default: 24.")},
    {PATH("cmake", openvino.cmake, "The CMake program.")},
    {PATH("ninja", openvino.ninja, "The Ninja program.")},
    {END},
};

static const struct im_key openvino_keys[] = {
    {CHOICE("mode", openvino.mode, modes, "Default: build.")},
    {PATH("source_dir", openvino.source_dir, "build: the source tree.")},
    {PATH("install_dir", openvino.install_dir, "install: a tree that holds the libraries.")},
    {TEXT("archive_url", openvino.archive_url, "link: the URL of an archive, or latest.")},
    {TEXT("archive_sha256", openvino.archive_sha256, "link: Default: from the URL plus .sha256.")},
    {TEXT("index_url", openvino.index_url, "link: the JSON list in which latest is looked up.")},
    {TEXT("commit", openvino.commit, "build: checked out first, unless it is HEAD.")},
    {CHOICE("build_type", openvino.build_type, build_types, "Default: RelWithDebInfo.")},
    {SECTION("toolchain", toolchain_keys, "build: the tools.")},
    {NODE("options", openvino.options_node, IM_KEY_MAP, "build: CMake variables.")},
    {END},
};

static const struct im_key build_keys[] = {
    {FLAG("enabled", openvino.enabled, "Build it; if false, it is installed. Default: true.")},
    {PATH("openvino_repo", openvino.repo, "The source tree, or the installed one.")},
    {TEXT("openvino_commit", openvino.commit, "Checked out first, unless it is HEAD.")},
    {CHOICE("build_type", openvino.build_type, build_types, "Default: RelWithDebInfo.")},
    {SECTION("toolchain", toolchain_keys, "The tools.")},
    {NODE("options", openvino.options_node, IM_KEY_MAP, "CMake variables.")},
    {END},
};

static const struct im_key package_keys[] = {
    {FLAG("include_symbols", package.include_symbols, "Add debug files, and never strip.")},
    {FLAG("strip_binaries", package.strip_binaries, "Strip debug information from libraries.")},
    {LIST("extra_files", package.extra_files, "Files or wildcards, put at the bundle's top.")},
    {LIST("exclude_patterns", package.exclude_patterns, "Wildcards for files to leave out.")},
    {CHOICE("compression", package.compression, compressions, "Default: gzip.")},
    {PATH("output_dir", package.output_dir, "Default: artifacts/<run_id>/packages.")},
    {TEXT("bundle_name", package.bundle_name, "Default: ovbundle_<run_id>.")},
    {END},
};

static const struct im_key model_scan_keys[] = {
    {LIST("directories", model_directories, "Folders to search, with those below them.")},
    {LIST("extensions", model_extensions, "Default: .xml, .onnx and .tflite.")},
    {ITEMS("models", models, model_type, "Models that come before those found.")},
    {END},
};

static const struct im_key dataset_keys[] = {
    {NODE("input", dataset.input, IM_KEY_ANY,
          "As --input, for each case that has none of its own."),
     .required = true},
    {NODE("preprocess", dataset.preprocess, IM_KEY_ANY, "As --preprocess."), .vital = true},
    {PATH("labels", dataset.scoring.labels, "As --labels."), .vital = true},
    {PATH("class_names", dataset.scoring.class_names, "As --class-names.")},
    {COUNT("label_offset", dataset.scoring.label_offset, -1000, 1000, "As --label-offset."),
     .vital = true},
    {LIST("output_kind", dataset.scoring.outputs.kinds, "As --output-kind."),
     .option.check = im_output_kind_check},
    {NUMBER("box_score", dataset.scoring.outputs.box_score, "As --box-score."), .option.min = 0.001,
     .option.max = 1},
    {TEXT("reference", dataset.reference,
          "The name of the model that outputs are held against. Default: the first."),
     .vital = true},
    {END},
};

static const struct im_key advanced_keys[] = {
    {NODE("pin_threads", run.pin_threads, IM_KEY_ANY, "As --pin.")},
    {COUNT("numa_node", run.numa_node, 0, 4095, "Run on the cores of this NUMA node.")},
    {FLAG("enable_profiling", run.profile, "The same as run.profile.")},
    {NODE("cache_dir", run.cache_dir, IM_KEY_ANY, "As --cache-dir.")},
    {END},
};

static const struct im_key run_keys[] = {
    {FLAG("enabled", run.enabled, "If false, nothing is measured.")},
    {COUNT("repeats", run.repeats, 1, IM_RUN_LIMIT, "Runs of each case. Default: 3.")},
    {SECONDS("cooldown_sec", run.cooldown_s, "The pause between runs.")},
    {SECONDS("timeout_sec", run.timeout_s, "The limit for one run.")},
    {FLAG("warmup", run.warmup, "One short, discarded run per model and target.")},
    {COUNT("warmup_runs", run.warmup_runs, 0, 1000, "Whole runs to discard before each case.")},
    {FLAG("profile", run.profile, "Add a per-layer profile to the first repeat of each case.")},
    {NODE("matrix", run.matrix, IM_KEY_MATRIX, "Values to sweep, under any measuring option."),
     .vital = true},
    {NODE("exclude", run.exclude, IM_KEY_EXCLUSIONS, "Combinations to leave out.")},
    {NODE("options", run.options_node, IM_KEY_OPTIONS, "Measuring options for every case.")},
    {NODE("custom_args", run.custom_args, IM_KEY_ANY, "The same, as benchmark_app's flags.")},
    {SECTION("advanced", advanced_keys, "Further settings.")},
    {END},
};

static const struct im_key aggregation_keys[] = {
    {LIST("metrics", report.metrics, "Further figures, or statistics, to aggregate.")},
    {LIST("percentiles", report.percentiles, "Over the repeats, as fractions.")},
    {END},
};

static const struct im_key filter_keys[] = {
    {NUMBER("min_throughput", report.min_throughput_fps, "Leave out slower records (per second).")},
    {NUMBER("max_latency", report.max_latency_ms, "Leave out slower records (mean, in ms).")},
    {END},
};

static const struct im_key comparison_keys[] = {
    {PATH("baseline_path", report.baseline_path, "Saved results to compare with."), .vital = true},
    {NUMBER("regression_threshold", report.regression_threshold,
            "The change in throughput, in percent, that fails the report. Default: -5."),
     .option.min = -99, .option.max = 99, .vital = true},
    {FLAG("allow_undecided", report.criteria.allow_undecided,
          "Let a gate pass that the evidence cannot decide.")},
    {FLAG("allow_missing", report.criteria.allow_missing,
          "Let a gate pass although a case of the baseline, or a planned run, is missing.")},
    {END},
};

static const struct im_key artifact_keys[] = {
    {FLAG("save_logs", report.save_logs, "Write what the runtime printed to logs/.")},
    {FLAG("save_stdout", report.save_stdout, "Write each result, as bench prints it, to logs/.")},
    {FLAG("save_profiling", report.save_profiling, "Write each profile to profiles/.")},
    {END},
};

static const struct im_key report_keys[] = {
    {FLAG("enabled", report.enabled, "If false, no sink is written.")},
    {ITEMS("sinks", report.sinks, sink_type, "The files to write.")},
    {NODE("tags", report.tags_node, IM_KEY_MAP, "Copied into each record.")},
    {FLAG("aggregate", report.aggregate, "One record per case, not per run. Default: true.")},
    {FLAG("include_raw", report.include_raw, "Add the samples and the runtime's output.")},
    {SECTION("aggregation", aggregation_keys, "More aggregate keys.")},
    {SECTION("filters", filter_keys, "Limits for the json and csv sinks; failures always stay.")},
    {SECTION("comparison", comparison_keys, "A regression gate."), .vital = true},
    {LIST("require", report.criteria.require, "Limits for every case, such as p99_ms<=20."),
     .option.check = im_requirement_check, .vital = true},
    {LIST("group_by", report.group_by, "Cases compete within these. Default: model, target.")},
    {TEXT("metric", report.metric, "What ranks them. Default: latency."),
     .option.check = check_metric},
    {SECTION("artifacts", artifact_keys, "Files to write under artifacts/<run_id>.")},
    {END},
};

const struct im_key im_experiment_keys[] = {
    {SECTION("project", project_keys, "What the experiment is called."), .required = true},
    {SECTION("build", build_keys, "The older form of openvino.")},
    {SECTION("openvino", openvino_keys, "Where OpenVINO comes from. Default: an installed one.")},
    {NODE("runtimes", runtimes, IM_KEY_ANY, "Runtimes to sweep: NAME, NAME@VERSION or a path."),
     .vital = true},
    {SECTION("package", package_keys, "The bundle.")},
    {ITEMS("device", targets, target_type, "A target, or a list of them."), .alias = "targets",
     .required = true},
    {ITEMS("models", models, model_type, "A list of models, or where to find them."),
     .keys = model_scan_keys, .required = true},
    {SECTION("dataset", dataset_keys, "The data on which each case's quality is measured."),
     .vital = true},
    {SECTION("run", run_keys, "What is measured, and how often."), .vital = true},
    {SECTION("report", report_keys, "What is written."), .required = true},
    {ITEMS("hosts", hosts, host_type, "The computers over which distribute spreads the shards.")},
    {END},
};

const struct im_experiment im_experiment_defaults = {
    .openvino = {.enabled = true,
                 .commit = "HEAD",
                 .build_type = "RelWithDebInfo",
                 .abi = "arm64-v8a",
                 .api_level = 24,
                 .cmake = "cmake",
                 .ninja = "ninja",
                 .index_url = "https://storage.openvinotoolkit.org/repositories/openvino/"
                              "packages/nightly/latest.json"},
    .package = {.compression = "gzip"},
    .run = {.enabled = true,
            .repeats = 3,
            .numa_node = IM_UNKNOWN,
            .cooldown_s = NAN,
            .timeout_s = NAN},
    .report = {.enabled = true,
               .aggregate = true,
               .min_throughput_fps = NAN,
               .max_latency_ms = NAN,
               .regression_threshold = -5,
               .criteria = IM_CRITERIA_DEFAULT},
};
