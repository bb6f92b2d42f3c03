/* All that a target, adb or an ssh configuration can say. */
#include "target/assess.h"
#include "target/cores.h"
#include "target/listings.h"
#include "target/readings.h"
#include "target/survey.h"
#include "target/transport.h"
#include "target_files.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void read_files(const struct im_buf *files) {
    g_autoptr(im_result) result = im_result_new();
    g_autoptr(json_t) facts = json_object();
    IM_AUTO_BUF request = {0};
    struct im_topology topology;
    struct im_error err = {0};

    im_topology_read(files, files, &topology);
    im_machine_describe(files, files, &topology, facts);
    g_free(im_topology_select(&topology, "big", &err));
    g_free(im_topology_select(&topology, im_buf_text(files), &err));
    im_cores_parse(&topology, &topology.online, files, result->arena);
    im_readings_request(files, &request);
    im_result_add_round(result, &(struct im_round){.before = im_readings_parse(files, &topology),
                                                   .after = im_readings_parse(files, &topology)});
    im_readings_assess(result, true);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    g_autofree char *text = g_strndup(size ? (const char *)bytes : "", size);
    g_autoptr(GPtrArray) entries = im_target_entries_new();
    g_autoptr(GPtrArray) includes = g_ptr_array_new_with_free_func(g_free);
    IM_AUTO_BUF files = target_files(bytes, size);
    struct im_survey survey;
    struct im_error err = {0};

    im_listing_adb(text, entries);
    im_listing_ssh(text, entries, includes);
    im_survey_parse(text, &survey, &err);
    read_files(&files);
    return 0;
}
