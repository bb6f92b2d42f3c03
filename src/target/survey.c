#include "target/survey.h"

#include <string.h>

#include "target/machine.h"

static bool has_file(char **words, const char *pattern) {
    for (; *words; words++) {
        if (!strchr(*words, '[') && g_pattern_match_simple(pattern, *words))
            return true;
    }
    return false;
}

/* A 64-bit Arm kernel often has a 32-bit system on it, as on Raspberry Pi OS. */
static bool is_narrow(char **files, bool bionic) {
    if (bionic)
        return !has_file(files, "*/linker64");
    return has_file(files, "*/ld-linux-armhf*") && !has_file(files, "*/ld-linux-aarch64*");
}

bool im_survey_parse(const char *line, struct im_survey *survey, struct im_error *err) {
    g_autofree char *text = g_utf8_make_valid(line, -1);
    g_auto(GStrv) words = g_strsplit(text, " ", -1);

    if (g_strv_length(words) < 3 || !*words[0] || !*words[1])
        return im_fail(err, IM_ERR_TARGET, "its shell has no 'uname', so its CPU type is unknown");
    char **files = words + 2;
    bool bionic = has_file(files, "/system/bin/linker*");
    bool glibc = has_file(files, "*/ld-linux*");

    if (has_file(files, "terminal"))
        return im_fail(err, IM_ERR_TARGET,
                       "its shell runs on a terminal, which garbles files; a phone needs Android 7 "
                       "or later");
    if (!bionic && !glibc && (has_file(files, "*/ld-musl*") || has_file(files, "*/ld-uClibc*")))
        return im_fail(err, IM_ERR_TARGET,
                       "its C library is %s, but the runners and the runtimes' releases need glibc",
                       has_file(files, "*/ld-musl*") ? "musl" : "uClibc");
    bool narrow = g_str_equal(words[1], "aarch64") && is_narrow(files, bionic);
    g_autofree char *platform =
        im_platform_name(bionic ? "android" : words[0], narrow ? "armv7" : words[1]);

    g_strlcpy(survey->platform, platform, sizeof survey->platform);
    survey->android = has_file(files, "*/getprop");
    survey->lacks_cxx_library = glibc && !bionic && !has_file(files, "*/libstdc++.so.6");
    return true;
}
