#include "target/askpass.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "util/process.h"

#define PASSWORD "INFERMETER_SSH_PASSWORD"
/* Set only for ssh: the user's own askpass program, or empty. */
#define MARK "INFERMETER_ASKPASS"

static const char *variable(const char *name) {
    const char *value = g_getenv(name);

    return value && *value ? value : NULL;
}

static void add_variable(GStrvBuilder *env, const char *name, const char *value) {
    g_autofree char *pair = g_strconcat(name, "=", value, NULL);

    g_strv_builder_add(env, pair);
}

bool im_askpass_prepare(const char *password, GStrvBuilder *env) {
    const char *own =
        g_strcmp0(variable("SSH_ASKPASS_REQUIRE"), "never") != 0 ? variable("SSH_ASKPASS") : NULL;

    if (password)
        add_variable(env, PASSWORD, password);
    /* Even with no password: the ssh to a jump host would otherwise wait at the terminal. */
    add_variable(env, MARK, own);
    add_variable(env, "SSH_ASKPASS", im_process_own_path());
    add_variable(env, "SSH_ASKPASS_REQUIRE", "force");
    return password || variable(PASSWORD) || own;
}

bool im_askpass_is_asked(int argc) {
    return argc == 2 && g_getenv(MARK);
}

int im_askpass_answer(char **argv) {
    g_autofree char *question = g_ascii_strdown(argv[1], -1);
    const char *password = variable(PASSWORD), *own = variable(MARK);

    /* ssh repeats its question about an unknown host key until it gets a yes or a no. */
    if (strstr(question, "yes/no") || strstr(question, "'yes'"))
        return puts("no") < 0;
    if (password && (strstr(question, "password") || strstr(question, "passphrase")))
        return puts(password) < 0;
    if (own)
        execlp(own, own, argv[1], (char *)NULL);
    return 1;
}
