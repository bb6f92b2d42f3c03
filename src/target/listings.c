#include "target/listings.h"

#include <string.h>

#include "target/transport.h"

/* A serial may hold spaces, as in the name of a second wireless pairing. */
#define ADB_LINE                                                                                   \
    "^(\\S.*?)[ \\t]+(device|offline|unauthorized|authorizing|connecting|detached|bootloader|"     \
    "recovery|rescue|sideload|host|unknown|no permissions)(?: (?:.*?\\bmodel:(\\S+))?.*?)?\\r*$"

void im_listing_adb(const char *text, GPtrArray *entries) {
    g_autoptr(GRegex) pattern = g_regex_new(ADB_LINE, G_REGEX_RAW, 0, NULL);
    /* Above the title, adb reports on starting its server. */
    const char *title = strstr(text, "List of devices attached");
    g_auto(GStrv) lines = g_strsplit(title ? title : text, "\n", -1);

    for (char **line = lines; *line; line++) {
        g_autoptr(GMatchInfo) match = NULL;

        if (strlen(*line) > 1024 || !g_regex_match(pattern, *line, 0, &match))
            continue;
        g_autofree char *serial = g_match_info_fetch(match, 1);
        g_autofree char *state = g_match_info_fetch(match, 2);
        g_autofree char *model = g_match_info_fetch(match, 3);

        g_ptr_array_add(entries,
                        im_target_entry_new("adb", serial, state,
                                            model && *model ? g_strdelimit(model, "_", ' ') : NULL,
                                            g_str_equal(state, "device")));
    }
}

static bool is_listed(const GPtrArray *entries, const char *host) {
    for (guint i = 0; i < entries->len; i++) {
        const struct im_target_entry *entry = entries->pdata[i];

        if (g_str_equal(entry->kind, "ssh") && g_str_equal(entry->address, host))
            return true;
    }
    return false;
}

void im_listing_ssh(const char *text, GPtrArray *entries, GPtrArray *includes) {
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

    for (char **line = lines; *line; line++) {
        g_auto(GStrv) parts = g_strsplit_set(g_strstrip(*line), " \t=", 2);
        g_auto(GStrv) words = NULL;

        if (!parts[0] || !parts[1] ||
            !g_shell_parse_argv(parts[1] + strspn(parts[1], " \t="), NULL, &words, NULL))
            continue;
        for (char **word = words; *word; word++) {
            if (g_ascii_strcasecmp(parts[0], "Include") == 0)
                g_ptr_array_add(includes, g_strdup(*word));
            else if (g_ascii_strcasecmp(parts[0], "Host") == 0 && **word &&
                     !strpbrk(*word, "*?!") && !is_listed(entries, *word))
                g_ptr_array_add(
                    entries, im_target_entry_new("ssh", *word, IM_TARGET_NOT_CHECKED, NULL, false));
        }
    }
}
