#include "target/remote.h"

#include <string.h>

#include "protocol/checksum.h"
#include "protocol/clock.h"
#include "protocol/supervisor_protocol.h"
#include "target/runners.h"
#include "target/survey.h"
#include "util/file.h"
#include "util/text.h"

#define DEFAULT_SILENCE_S 20.0
#define DEFAULT_CACHE_GB 4.0
/* Opens each answer of the shell. The quotes keep a terminal's echo from passing for one. */
#define MARKER "=infermeter= "
#define SAY "echo =infermeter''= "

/* One compound command that ends the shell, so that the bytes of the runner can never be read as
 * commands. Before it stand `push`, `name`, `size`, `silence` and `fresh`. Each user has a cache of
 * their own, since `adb root` changes who we are. */
/* clang-format off */
static const char start_script[] =
    "{ fail() { set -f; [ -z \"$part\" ] || rm -f \"$part\"; " SAY "$*; exit 1; };"
    "  take() {"
    "    if [ \"$(echo ab | head -c 1 2>/dev/null)\" = a ]; then head -c $size;"
    "    else dd bs=1 count=$size 2>/dev/null; fi; };"
    /* By what it prints: an empty file, as after a power cut, runs without an error. */
    "  works() { why=$(\"$1\" --version 2>&1 </dev/null);"
    "    case $why in *'" IM_RUNNER_SIGNATURE "'*) ;; *) false;; esac; };"
    "  part=; older=$push; while [ ! -d \"$older/\" ]; do"
    "    case $older in */*) older=${older%/*};; *) older=.;; esac; done;"
    "  if [ -d \"$push\" ]; then older=; else older=$(cd \"$older/\" 2>/dev/null && pwd); fi;"
    "  why=$(mkdir -p \"$push\" 2>&1) && cd \"$push\" || fail folder \"$why\";"
    "  cache=${PWD%/}/" IM_CACHE_PREFIX "$(id -u); runner=$cache/$name;"
    "  why=$(umask 077; mkdir -p \"$cache\" 2>&1) || fail folder \"$why\";"
    "  [ -O \"$cache\" ] || fail folder \"$cache\" belongs to another user;"
    "  [ -z \"$older\" ] || (cd \"$older\" && pwd) 2>/dev/null >\"$cache/" IM_MADE_PARENT "\";"
    "  for old in \"$cache\"/partial.*; do"
    "    kill -0 \"${old##*.}\" 2>/dev/null || rm -f \"$old\"; done;"
    "  if [ $fresh = 1 ] || ! works \"$runner\"; then"
    "    part=$cache/partial.$$; trap 'rm -f \"$part\"; exit 1' HUP PIPE TERM; " SAY "send;"
    "    why=$(take | { cat >\"$part\" || ! cat >/dev/null; } 2>&1) || fail write \"$why\";"
    "    [ -s \"$part\" ] || fail write neither head nor dd works there;"
    "    why=$(chmod 755 \"$part\" 2>&1) && works \"$part\" || fail start \"$why\";"
    "    why=$(mv -f \"$part\" \"$runner\" 2>&1) || fail write \"$why\";"
    "  fi;"
    "  " SAY "ready; exec \"$runner\" --serve \"$cache\" $silence; exit 1; }\n";
/* clang-format on */

int64_t im_remote_silence_ns(void) {
    const char *text = g_getenv("INFERMETER_LINK_TIMEOUT");
    double seconds;

    if (!text || !im_text_to_double(text, &seconds) || seconds <= 0)
        seconds = DEFAULT_SILENCE_S;
    return (int64_t)(CLAMP(seconds, 0.1, 86400) * 1e9);
}

static bool read_cache_limit(int64_t *limit_bytes, struct im_error *err) {
    const char *text = g_getenv("INFERMETER_CACHE_GB");
    double gigabytes = DEFAULT_CACHE_GB;

    if (text && *text && (!im_text_to_double(text, &gigabytes) || gigabytes < 0))
        return im_fail(err, IM_ERR_USAGE,
                       "INFERMETER_CACHE_GB is '%s': expected a number of gigabytes, such as 0.5",
                       text);
    *limit_bytes = (int64_t)CLAMP(gigabytes * 1e9, 1, 1e18);
    return true;
}

static void write_text(struct im_link *link, const char *text) {
    im_link_write(link, text, strlen(text));
}

static bool survey(struct im_target *target, struct im_error *err) {
    struct im_survey found;

    write_text(target->link, SAY IM_SURVEY_WORDS "\n");
    g_autofree char *line = im_link_read_line(target->link, MARKER, err);

    if (!line)
        return false;
    if (g_str_has_suffix(line, "\r"))
        im_link_expect_crlf(target->link);
    if (!im_survey_parse(line, &found, err))
        return im_context(err, "%s", target->name);
    target->platform = im_arena_strdup(target->arena, found.platform);
    target->android = found.android;
    target->lacks_cxx_library = found.lacks_cxx_library;
    return true;
}

/* As a shell word. */
static char *push_folder_word(const struct im_remote *remote, const char *wanted) {
    const char *path = wanted && *wanted ? wanted : remote->push_name;
    bool at_home = g_str_equal(path, "~") || g_str_has_prefix(path, "~/");
    g_autofree char *word = g_shell_quote(at_home ? path + (path[1] ? 2 : 1) : path);

    return path[0] == '/' ? g_steal_pointer(&word) : g_strconcat(remote->base, "/", word, NULL);
}

static bool explain_refusal(const struct im_target *target, const char *answer,
                            struct im_error *err) {
    const char *space = strchr(answer, ' ');
    g_autofree char *why = im_text_printable(space ? space + 1 : "no reason was given");

    if (!g_str_has_prefix(answer, "start")) {
        im_error_set(err, IM_ERR_TARGET, "cannot write in the push folder of %s: %s", target->name,
                     why);
        return im_advise(err, "Make room there, or choose another folder with --push-dir.");
    }
    im_error_set(err, IM_ERR_TARGET, "the %s runner does not start on %s: %s", target->platform,
                 target->name, why);
    if (strstr(why, "ermission denied"))
        return im_advise(err, "Programs may not run from that folder; choose another --push-dir.");
    im_error_append(err, "It was built for another CPU, or for a newer C library.");
    im_runner_advise(target->platform, err);
    return false;
}

static bool start_runner(struct im_target *target, const char *push_word, GBytes *runner,
                         bool fresh, struct im_error *err) {
    g_autofree char *hash = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, runner);
    g_autofree char *variables = g_strdup_printf(
        "push=%s name=" IM_RUNNER_PREFIX "%.16s size=%zu silence=%jd fresh=%d; ", push_word, hash,
        g_bytes_get_size(runner), (intmax_t)(im_remote_silence_ns() / IM_NS_PER_MS), fresh);

    write_text(target->link, variables);
    write_text(target->link, start_script);
    g_autofree char *answer = im_link_read_line(target->link, MARKER, err);

    if (g_strcmp0(answer, "send") == 0) {
        g_free(answer);
        im_link_write(target->link, g_bytes_get_data(runner, NULL), g_bytes_get_size(runner));
        answer = im_link_read_line(target->link, MARKER, err);
    }
    return answer && (g_str_equal(answer, "ready") || explain_refusal(target, answer, err));
}

static bool is_same_file(const struct im_buf *hello, GBytes *runner) {
    struct im_checksum checksum = {0};

    im_checksum_add(&checksum, g_bytes_get_data(runner, NULL), g_bytes_get_size(runner));
    return g_strcmp0(im_fields_get(hello, "checksum"), im_checksum_text(&checksum).text) == 0;
}

static bool attempt(struct im_target *target, const struct im_remote *remote,
                    const struct im_settings *settings, bool fresh, bool *intact,
                    struct im_error *err) {
    struct im_link_options options = {
        .name = target->name, .silence_ns = im_remote_silence_ns(), .trace = settings->trace_link};
    g_autofree char *push_word = push_folder_word(remote, settings->push_dir);
    IM_AUTO_BUF hello = {0};

    target->link = im_link_start(&remote->command, &options, err);
    if (!target->link || !survey(target, err))
        return false;
    g_autofree char *path = im_runner_find(target->platform, err);
    g_autoptr(GBytes) runner = path ? im_file_map(path, err) : NULL;

    if (!runner)
        return im_context(err, "%s", target->name);
    if (!start_runner(target, push_word, runner, fresh, err) ||
        !im_link_greet(target->link, &hello, err))
        return false;
    *intact = is_same_file(&hello, runner);
    return true;
}

bool im_remote_connect(struct im_target *target, const struct im_remote *remote,
                       const struct im_settings *settings, struct im_error *err) {
    g_autofree char *on = im_text_shell_word(target->name);
    g_autofree char *folder = im_text_shell_word(settings->push_dir ? settings->push_dir : "");

    if (!read_cache_limit(&target->cache_limit_bytes, err))
        return false;
    target->remote = true;
    target->chose_push_folder = settings->push_dir && *settings->push_dir;
    target->no_room = im_arena_printf(
        target->arena, "Choose another --push-dir, or make room with: infermeter clean --on %s%s%s",
        on, settings->push_dir ? " --push-dir " : "", settings->push_dir ? folder : "");
    for (int tries = 0; tries < 2; tries++) {
        IM_AUTO_BUF report = {0};
        bool intact = false;

        if (!attempt(target, remote, settings, tries > 0, &intact, err))
            return false;
        if (intact)
            return true;
        im_link_close(g_steal_pointer(&target->link), &report);
    }
    return im_fail(err, IM_ERR_TARGET, "the runner arrives damaged on %s", target->name);
}
