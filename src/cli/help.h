/* Help and the man page, both from the commands and their options. */
#ifndef IM_CLI_HELP_H
#define IM_CLI_HELP_H

#include "cli/command.h"

extern const char im_help_tagline[];
/* By enum im_command_section, without the hidden one. */

void im_help_overview(const struct im_style *style, GString *out);
/* The command's details, which must be set, with paragraphs refilled. Indented lines are kept. */
char *im_help_details(const struct im_command *command, const struct im_style *style);
void im_help_command(const struct im_command *command, const struct im_style *style, GString *out);

/* "--threads N, -nthreads". Free these with g_free(). */
char *im_help_option_usage(const struct im_option *option);
char *im_help_option_text(const struct im_command *command, const struct im_option *option);
/* The heading that an option stands under. */
const char *im_help_option_heading(const struct im_command *command,
                                   const struct im_option *option);

#endif
