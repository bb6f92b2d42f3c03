/* A text file of labels, as programs write it and as spreadsheets save it again. */
#ifndef IM_EVALUATE_LABEL_TABLE_H
#define IM_EVALUATE_LABEL_TABLE_H

#include "util/arena.h"

struct im_label_reader {
    /* Whether a cell names a file of the data set. */
    bool (*names_sample)(const char *cell, void *context);
    /* `file` is NULL if the labels are in the order of the samples. */
    bool (*take)(const char *file, const char *label, size_t line, void *context,
                 struct im_error *err);
    void *context;
};

/* `text` is as from im_text_decode(). Errors name the line, but not the file. */
bool im_label_table_read(const char *text, const struct im_label_reader *reader,
                         struct im_error *err);
/* Whether the label is a number; "3.0" and "3,0" are. One that is not whole gives NaN. */
bool im_label_number(const char *label, double *number);

#endif
