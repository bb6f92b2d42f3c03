/* Keeps secrets out of results, labels and logs. A hidden value is shown as "***" and six digits of
 * its hash: enough to tell cases apart, and too few to give the value back. Free each result with
 * g_free(). Hiding again changes nothing. */
#ifndef IM_OPTIONS_SECRETS_H
#define IM_OPTIONS_SECRETS_H

#include <stdbool.h>
#include <stddef.h>

#define IM_HIDDEN_MARK "***"

/* An environment's NAME=VALUE. Any variable may hold a secret, so only a value that is plainly
 * harmless stays: a small number, a switch, or that of a known tuning variable. */
char *im_secrets_hide(const char *pair);
/* A runtime's KEY=VALUE, whose value stays unless it is named like a secret. */
char *im_secrets_hide_property(const char *pair);
/* Any text: hides the user and password of its URLs, and parameters named like a secret. */
char *im_secrets_hide_urls(const char *text);
bool im_secrets_are_hidden(const char *text);

/* `text`, such as a runtime's log, without the values that `hide` takes out of these pairs. */
char *im_secrets_scrub(const char *text, const char *const *pairs, size_t count,
                       char *(*hide)(const char *pair));

#endif
