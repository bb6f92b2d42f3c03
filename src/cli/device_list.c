#include "cli/device_list.h"

#include "cli/output.h"
#include "target/target.h"
#include "util/log.h"
#include "util/text.h"

int im_cli_print_devices(const GPtrArray *entries, const char *none) {
    g_autoptr(GString) text = g_string_new(NULL);
    struct im_error err = {0};

    if (entries->len == 0)
        im_log(IM_LOG_NOTICE, "%s", none);
    for (guint i = 0; i < entries->len; i++) {
        const struct im_target_entry *entry = entries->pdata[i];
        g_autofree char *line = g_strdup_printf("%s [%s]", entry->address, entry->state);
        g_autofree char *shown = im_text_printable(line);

        g_string_append_printf(text, "%s\n", shown);
        if (!entry->ready && entry->details)
            im_log(IM_LOG_NOTICE, "%s: %s", entry->address, entry->details);
    }
    return im_cli_print(text, &err) ? IM_EXIT_OK : im_cli_fail(&err);
}
