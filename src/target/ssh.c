/* Boards, through the user's own ssh, with its configuration, agent and jump hosts. */
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "protocol/clock.h"
#include "target/askpass.h"
#include "target/listings.h"
#include "target/remote.h"
#include "target/ssh_options.h"
#include "target/transport.h"
#include "util/file.h"
#include "util/text.h"

/* A user may hold '@', and an IPv6 host with a port stands in brackets. Neither starts with '-'. */
#define ADDRESS                                                                                    \
    "^(?:([^-\\s]\\S*)@)?(?|\\[([\\w:.%]+)\\](?::(\\d+))?|(\\w[-\\w.+%/]*)(?::(\\d+))?|"           \
    "([[:xdigit:]]*:[[:xdigit:]]*:[\\w:.%]*))$"

enum { MAX_CONFIG_BYTES = 4 << 20, MAX_CONFIG_FILES = 256 };

struct login {
    char *user, *host, *port; /* only the host is never empty */
    GStrv argv, env;
    bool has_password;
};

static void clear_login(struct login *login) {
    g_free(login->user);
    g_free(login->host);
    g_free(login->port);
    g_strfreev(login->argv);
    g_strfreev(login->env);
}

#define AUTO_LOGIN __attribute__((cleanup(clear_login))) struct login

static char *fetch(const GMatchInfo *match, int number) {
    char *text = g_match_info_fetch(match, number);

    return text ? text : g_strdup("");
}

static bool parse_address(const char *address, struct login *login, struct im_error *err) {
    g_autoptr(GRegex) pattern = g_regex_new(ADDRESS, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    if (address && g_regex_match(pattern, address, 0, &match)) {
        login->user = fetch(match, 1);
        login->host = fetch(match, 2);
        login->port = fetch(match, 3);
        if (strchr(login->user, ':'))
            return im_fail(err, IM_ERR_USAGE,
                           "--on takes no password; put it in INFERMETER_SSH_PASSWORD");
        if (!*login->port || g_ascii_string_to_unsigned(login->port, 10, 1, 65535, NULL, NULL))
            return true;
    }
    return im_fail(err, IM_ERR_USAGE, "'ssh:%s' is not of the form ssh:[USER@]HOST[:PORT]",
                   address ? address : "");
}

static bool prepare_login(const char *address, const struct im_settings *settings,
                          const char *command, struct login *login, struct im_error *err) {
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    g_autoptr(GStrvBuilder) env = g_strv_builder_new();
    /* Shorter than our own wait, so that ssh gets to say what it waited for. */
    g_autofree char *timeout = g_strdup_printf(
        "ConnectTimeout=%d", MAX((int)(im_remote_silence_ns() / IM_NS_PER_S) * 3 / 4, 1));

    if (!parse_address(address, login, err))
        return false;
    login->has_password = im_askpass_prepare(settings->ssh_password, env);
    g_strv_builder_add_many(argv, "ssh", IM_SSH_UNATTENDED, "-o", timeout, "-o", "LogLevel=ERROR",
                            "-o", login->has_password ? "BatchMode=no" : "BatchMode=yes", "-o",
                            "NumberOfPasswordPrompts=1", NULL);
    if (settings->ssh_key) {
        if (settings->ssh_key[0] != '~' && access(settings->ssh_key, R_OK) != 0)
            return im_fail(err, IM_ERR_FILE, "cannot read the ssh key %s", settings->ssh_key);
        g_strv_builder_add_many(argv, "-i", settings->ssh_key, IM_SSH_ONLY_THIS_KEY, NULL);
    }
    /* An experiment's password stands in place of the agent and the default keys. */
    if (settings->ssh_password && *settings->ssh_password)
        g_strv_builder_add_many(argv, "-o", "PubkeyAuthentication=no", NULL);
    if (*login->user)
        g_strv_builder_add_many(argv, "-l", login->user, NULL);
    if (*login->port)
        g_strv_builder_add_many(argv, "-p", login->port, NULL);
    g_strv_builder_add_many(argv, login->host, command, NULL);
    login->argv = g_strv_builder_end(argv);
    login->env = g_strv_builder_end(env);
    return true;
}

static struct im_command_line command_of(const struct login *login) {
    return (struct im_command_line){.argv = (const char *const *)login->argv,
                                    .env = (const char *const *)login->env};
}

static bool advise(const struct login *login, struct im_error *err) {
    g_autofree char *words =
        g_strconcat(*login->port ? "-p " : "", login->port, *login->port ? " " : "", login->user,
                    *login->user ? "@" : "", login->host, NULL);

    if (strstr(err->message, "has changed"))
        return im_advise(err, "Its host key has changed. Run 'ssh %s' to see what to do.", words);
    if (strstr(err->message, "Host key verification failed"))
        return im_advise(err, "Its host key is unknown. Run 'ssh %s' once to check and accept it.",
                         words);
    if (!strstr(err->message, "Permission denied ("))
        return false;
    if (login->has_password)
        return im_advise(err, "The login was refused: check the user name and the password.");
    return im_advise(err,
                     "The login was refused. Load a key with ssh-add, name one with --ssh-key, or "
                     "put the password in INFERMETER_SSH_PASSWORD.");
}

static bool connect_board(struct im_target *target, const char *address,
                          const struct im_settings *settings, struct im_error *err) {
    AUTO_LOGIN login = {0};

    /* A command that every login shell understands, fish and csh too. */
    if (!prepare_login(address, settings, "exec sh", &login, err))
        return false;
    struct im_remote remote = {
        .command = command_of(&login), .base = "\"${HOME:-.}\"", .push_name = ".infermeter"};

    target->name = im_arena_printf(target->arena, "ssh:%s", address);
    return im_remote_connect(target, &remote, settings, err) || advise(&login, err);
}

static char *last_line(const struct im_buf *output) {
    g_autofree char *text = g_strstrip(im_text_decode(im_buf_text(output), output->size));
    const char *end = strrchr(text, '\n');

    return g_strdup(end ? end + 1 : text);
}

static struct im_target_entry *check_board(const char *address,
                                           const struct im_settings *settings) {
    AUTO_LOGIN login = {0};
    IM_AUTO_PROCESS ssh = {.timeout_ns = im_remote_silence_ns()};
    struct im_error err = {0};
    bool prepared = prepare_login(address, settings, "uname -sm", &login, &err);

    ssh.command = command_of(&login);
    bool ran = prepared && im_process_run(&ssh, &err);
    bool ready = ran && ssh.status == 0;
    g_autofree char *said = last_line(ready ? &ssh.output : &ssh.errors);

    return im_target_entry_new("ssh", address, ready ? "reachable" : "unreachable",
                               ran ? said : err.message, ready);
}

static bool list_boards(GPtrArray *entries, struct im_error *err) {
    g_autoptr(GPtrArray) patterns = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *folder = g_build_filename(g_get_home_dir(), ".ssh", NULL);

    (void)err;
    g_ptr_array_add(patterns, g_strdup("config"));
    for (guint i = 0; i < MIN(patterns->len, MAX_CONFIG_FILES); i++) {
        const char *name = patterns->pdata[i];
        bool at_home = g_str_has_prefix(name, "~/");
        g_autofree char *pattern =
            g_canonicalize_filename(at_home ? name + 2 : name, at_home ? g_get_home_dir() : folder);
        glob_t found;

        if (glob(pattern, 0, NULL, &found) != 0)
            continue;
        for (size_t k = 0; k < found.gl_pathc; k++) {
            struct im_error ignored = {0};
            g_autofree char *text =
                im_file_read_text(found.gl_pathv[k], MAX_CONFIG_BYTES, &ignored);

            im_listing_ssh(text ? text : "", entries, patterns);
        }
        globfree(&found);
    }
    return true;
}

const struct im_transport im_transport_ssh = {
    .kind = "ssh", .connect = connect_board, .list = list_boards, .check = check_board};
