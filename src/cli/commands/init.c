#include <string.h>

#include "cli/output.h"
#include "experiment/experiment.h"
#include "util/file.h"
#include "util/log.h"
#include "util/text.h"

static const char example[] = "project:\n"
                              "  name: My experiment\n"
                              "  run_id: first  # results go to artifacts/first/\n"
                              "\n"
                              "device:\n"
                              "  - kind: local\n"
                              "  # - {kind: android, serials: [SERIAL]}\n"
                              "  # - {kind: linux_ssh, host: board.local, username: pi}\n"
                              "\n"
                              "models:\n"
                              "  - builtin:mobileone-s0  # or an .onnx, .xml or .tflite file\n"
                              "\n"
                              "# runtimes: [onnxruntime, openvino]\n"
                              "\n"
                              "run:\n"
                              "  repeats: 3\n"
                              "  matrix:  # any option of 'infermeter bench' can be an axis\n"
                              "    iterations: [30]\n"
                              "    threads: [1, 2]\n"
                              "\n"
                              "report:\n"
                              "  sinks:\n"
                              "    - {type: csv, path: results/first.csv}\n"
                              "    - {type: json, path: results/first.json}\n"
                              "    - {type: html, path: results/first.html}\n";

struct own {
    bool force, schema;
};

/* clang-format off */
static const struct im_option options[] = {
    {.name = "force", .offset = offsetof(struct own, force), .type = IM_OPTION_FLAG,
     .help = "Replace a file that is there."},
    {.name = "schema", .offset = offsetof(struct own, schema), .type = IM_OPTION_FLAG,
     .help = "Write the JSON Schema of experiments instead, for an editor. Default: to stdout."},
    {0},
};
/* clang-format on */

static bool write_file(const char *path, const GString *text, bool force, struct im_error *err) {
    g_autofree char *folder = g_path_get_dirname(path);

    if (strcmp(path, "-") == 0)
        return im_cli_print(text, err);
    if (!force && g_file_test(path, G_FILE_TEST_EXISTS))
        return im_fail(err, IM_ERR_FILE, "%s exists; name another file, or add --force", path);
    return im_folder_make(folder, err) && im_file_replace(path, text->str, text->len, err);
}

static int run(struct im_call *call) {
    const struct own *own = call->own;
    const char *usual = own->schema ? "-" : "experiment.yaml";
    const char *path = call->operands.count ? call->operands.items[0] : usual;
    g_autoptr(GString) text = g_string_new(own->schema ? "" : example);
    g_autoptr(json_t) schema = own->schema ? im_experiment_schema() : NULL;
    g_autofree char *word = im_text_shell_word(path);
    struct im_error err = {0};

    if (schema)
        im_json_print(schema, text);
    if (!write_file(path, text, own->force, &err))
        return im_cli_fail(&err);
    if (!schema && strcmp(path, "-") != 0)
        im_log(IM_LOG_NOTICE, "Wrote %s. Run it with: infermeter all -c %s", path, word);
    return IM_EXIT_OK;
}

const struct im_command im_command_init = {
    .name = "init",
    .operands = "[FILE]",
    .summary = "write a short experiment that runs as it is",
    .details = "The default FILE is experiment.yaml, and - is stdout.",
    .section = IM_SECTION_EXPERIMENTS,
    .max_operands = 1,
    .own_options = options,
    .own_bytes = sizeof(struct own),
    .run = run,
};
