/* list-devices and list-ssh-devices. */
#ifndef IM_CLI_DEVICE_LIST_H
#define IM_CLI_DEVICE_LIST_H

#include <glib.h>

/* Prints "SERIAL [STATE]" for each struct im_target_entry, and returns an exit status. `none` is
 * the notice for an empty list. */
int im_cli_print_devices(const GPtrArray *entries, const char *none);

#endif
