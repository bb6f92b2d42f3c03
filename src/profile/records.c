#include "profile/records.h"

#include <string.h>

#include "protocol/fields.h"

GArray *im_records_parse(const struct im_buf *fields, const char *const *keys,
                         struct im_error *err) {
    guint width = g_strv_length((char **)keys);
    g_autoptr(GArray) records = g_array_new(FALSE, TRUE, width * (guint)sizeof(char *));
    bool whole = im_fields_valid(fields);

    for (struct im_field field = {0}; whole && im_fields_next(fields, &field);) {
        if (strcmp(field.key, keys[0]) == 0)
            g_array_set_size(records, records->len + 1);
        whole = records->len > 0;
        for (size_t i = 0; whole && i < width; i++) {
            if (strcmp(field.key, keys[i]) == 0)
                g_array_index(records, const char *, (size_t)(records->len - 1) * width + i) =
                    field.value;
        }
    }
    if (whole)
        return g_steal_pointer(&records);
    im_error_set(err, IM_ERR_RUNTIME, "the runtime's list of times is cut or corrupt");
    return NULL;
}
