#include <stdio.h>
#include <string.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "cli/dispatch.h"
#include "cli/help.h"
#include "cli/terminal.h"
#include "target/askpass.h"
#include "util/log.h"

static int run(int argc, char **argv) {
    static const char *const help_words[] = {"--help", "-h", "-help", "help", NULL};
    static const char *const version_words[] = {"--version", "-V", "-version", NULL};
    g_autofree char *program = g_path_get_basename(argv[0]);

    if (strcmp(program, "vpu_profile") == 0)
        return im_cli_run_command(program, argc, argv);
    if (argc < 2) {
        struct im_style style = im_cli_style(STDERR_FILENO);
        g_autoptr(GString) text = g_string_new(NULL);

        im_help_overview(&style, text);
        fputs(text->str, stderr);
        return IM_EXIT_USAGE;
    }
    if (g_strv_contains(version_words, argv[1]))
        return puts("infermeter " IM_VERSION) < 0;
    if (g_strv_contains(help_words, argv[1]))
        return argc == 2 ? im_cli_print_help(NULL)
                         : im_cli_run_command(argv[2], 2, (char *[]){argv[2], "-h", NULL});
    return im_cli_run_command(argv[1], argc - 1, argv + 1);
}

/* By default the heap grows by pages, and shrinks again after each result's samples. */
static void grow_heap_in_large_steps(void) {
#ifdef __GLIBC__
    mallopt(M_TOP_PAD, 4 << 20);
#endif
}

int main(int argc, char **argv) {
    if (im_askpass_is_asked(argc))
        return im_askpass_answer(argv);
    grow_heap_in_large_steps();
    im_terminal_start(false, false);
    int status = argc > 0 ? run(argc, argv) : IM_EXIT_USAGE;

    im_log_progress(-1, "%s", "");
    return status;
}
