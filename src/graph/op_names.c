#include "graph/op_names.h"

#include "graph/ir/ir.h"
#include "graph/onnx/onnx.h"
#include "graph/tflite/tflite.h"

char *im_op_word(const char *op) {
    GString *word = g_string_new(NULL);

    for (const char *at = im_op_bare(op); *at && *at != '('; at++) {
        if (*at != '_' && *at != ' ')
            g_string_append_c(word, g_ascii_tolower(*at));
    }
    return g_string_free(word, FALSE);
}

static void add_rows(GHashTable *rows, const struct im_dialect *dialect) {
    for (const struct im_op *const *table = dialect->tables; *table; table++) {
        for (const struct im_op *op = *table; op->names; op++) {
            g_autofree char **names = g_strsplit(op->names, " ", -1);

            for (size_t i = 0; names[i]; i++) {
                g_hash_table_insert(rows, im_op_word(names[i]), (void *)op);
                g_hash_table_insert(rows, names[i], (void *)op);
            }
        }
    }
}

/* Where formats share a word, the last one here has it: "sum" is TFLite's reduction. */
static void *index_rows(void *unused G_GNUC_UNUSED) {
    GHashTable *rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    add_rows(rows, &im_ir_dialect);
    add_rows(rows, &im_onnx_dialect);
    add_rows(rows, &im_tflite_dialect);
    return rows;
}

enum im_op_class im_op_class_of(const char *op) {
    static GOnce once = G_ONCE_INIT;
    GHashTable *rows = g_once(&once, index_rows, NULL);
    const struct im_op *row = g_hash_table_lookup(rows, op);
    g_autofree char *word = row ? NULL : im_op_word(op);

    if (word)
        row = g_hash_table_lookup(rows, word);
    return row ? row->op_class : IM_CLASS_OTHER;
}
