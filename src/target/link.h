/* The host's end of the link: the pipes of a child, which is the runner, ssh or adb. */
#ifndef IM_TARGET_LINK_H
#define IM_TARGET_LINK_H

#include "protocol/frame.h"
#include "util/process.h"

struct im_reply {
    struct im_buf fields; /* of OK */
    struct im_buf data;   /* all DATA, joined */
    struct im_buf log;    /* what the worker printed; filled on failure too */
};

void im_reply_clear(struct im_reply *reply);
#define IM_AUTO_REPLY __attribute__((cleanup(im_reply_clear))) struct im_reply

struct im_link;

struct im_link_options {
    const char *name;   /* of the target, for messages */
    int64_t silence_ns; /* this long without a byte is a lost link; 0: never, and no pings */
    bool trace;
};

struct im_link *im_link_start(const struct im_command_line *command,
                              const struct im_link_options *options, struct im_error *err);
/* Lets the runner restore the target's settings, waits for it, and appends the fields of its report
 * to `report`. Returns whether that came. Accepts NULL. */
bool im_link_close(struct im_link *link, struct im_buf *report);

bool im_link_lost(const struct im_link *link);

/* Before the greeting, the link is plain bytes to and from a shell. */
void im_link_write(struct im_link *link, const void *bytes, size_t size);
/* Skips to `marker` and returns the rest of its line; free it with g_free(). */
char *im_link_read_line(struct im_link *link, const char *marker, struct im_error *err);
/* From here on, undoes a transport's habit of sending each LF as CRLF. */
void im_link_expect_crlf(struct im_link *link);
/* Waits for the runner's HELLO. From then on, the link is frames. */
bool im_link_greet(struct im_link *link, struct im_buf *hello, struct im_error *err);

/* Returns when little is left unsent. */
bool im_link_send(struct im_link *link, enum im_message type, uint16_t worker, const void *payload,
                  size_t size, struct im_error *err);
/* Collects the answer to the open request. `timeout_ns` (0: none) is for requests to a worker,
 * which is killed when it passes. */
bool im_link_await(struct im_link *link, uint16_t worker, int64_t timeout_ns,
                   struct im_reply *reply, struct im_error *err);
/* Both, for a request to the supervisor. `fields` may be NULL. */
bool im_link_ask(struct im_link *link, enum im_message type, const struct im_buf *fields,
                 struct im_reply *reply, struct im_error *err);
/* Ends the request that Ctrl-C left open, if any. From then on, Ctrl-C cuts no request short. */
void im_link_ignore_interrupt(struct im_link *link);

#endif
