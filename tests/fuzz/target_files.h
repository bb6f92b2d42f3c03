/* A target's files are kept as text, "PATH|CONTENT|" and a line end each. */
#ifndef IM_TESTS_TARGET_FILES_H
#define IM_TESTS_TARGET_FILES_H

#include "protocol/buf.h"

static inline struct im_buf target_files(const uint8_t *bytes, size_t size) {
    struct im_buf files = {0};

    for (size_t i = 0; i < size; i++) {
        if (bytes[i] != '\n' || i == 0 || bytes[i - 1] != '|')
            im_buf_append_le(&files, bytes[i] == '|' ? 0 : bytes[i], 1);
    }
    return files;
}

#endif
