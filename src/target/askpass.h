/* ssh gets passwords from a program that it starts. That is this program, which finds the password
 * in its environment, so that it stands on no command line and in no file. */
#ifndef IM_TARGET_ASKPASS_H
#define IM_TARGET_ASKPASS_H

#include <glib.h>
#include <stdbool.h>

/* Adds the "NAME=VALUE" that ssh needs. `password` may be NULL. Returns whether a question for a
 * password can be answered. */
bool im_askpass_prepare(const char *password, GStrvBuilder *env);

/* Whether ssh started this process to ask; then main() returns the answer's exit status. */
bool im_askpass_is_asked(int argc);
int im_askpass_answer(char **argv);

#endif
