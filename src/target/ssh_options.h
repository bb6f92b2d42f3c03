/* What every ssh that we start is told, so that a user's settings for logins by hand, such as a
 * remote command or a forwarded port, do not get in its way. */
#ifndef IM_TARGET_SSH_OPTIONS_H
#define IM_TARGET_SSH_OPTIONS_H

#define IM_SSH_UNATTENDED "-T", "-oRemoteCommand=none", "-oClearAllForwardings=yes"
/* With -i, as an agent's many keys may use up the server's tries. */
#define IM_SSH_ONLY_THIS_KEY "-oIdentitiesOnly=yes"

#endif
