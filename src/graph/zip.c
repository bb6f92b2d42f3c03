#include "graph/zip.h"

#include <archive.h>
#include <archive_entry.h>
#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum { MOST_ENTRIES_READ = 10000, MOST_MODELS_SHOWN = 20 };

/* A bundle has up to three zeros before the archive, which align its members. */
static bool is_zip(const uint8_t *bytes, size_t size) {
    static const char magic[] = {'P', 'K', 3, 4};
    size_t start = 0;

    while (start < MIN(size, 3) && bytes[start] == 0)
        start++;
    return size - start >= sizeof magic && memcmp(bytes + start, magic, sizeof magic) == 0;
}

static bool names_model(const char *entry) {
    return entry && g_regex_match_simple("\\.(tflite|task|onnx|ort|xml|mlmodel|pb|pdmodel|blob)$",
                                         entry, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* A name that the locale cannot spell is only a warning. */
static bool read_header(struct archive *zip, struct archive_entry **entry) {
    int status = archive_read_next_header(zip, entry);

    return status == ARCHIVE_OK || status == ARCHIVE_WARN;
}

char *im_describe_zip(const uint8_t *bytes, size_t size) {
    if (!is_zip(bytes, size))
        return NULL;
    g_autoptr(GString) models = g_string_new(NULL);
    struct archive *zip = archive_read_new();
    struct archive_entry *entry;
    size_t count = 0;

    archive_read_support_format_zip_seekable(zip);
    bool opened = archive_read_open_memory(zip, bytes, size) == ARCHIVE_OK;

    for (int i = 0; opened && i < MOST_ENTRIES_READ && read_header(zip, &entry); i++) {
        if (names_model(archive_entry_pathname(entry)) && count++ < MOST_MODELS_SHOWN)
            g_string_append_printf(models, "%s%s", count > 1 ? ", " : "",
                                   archive_entry_pathname(entry));
    }
    archive_read_free(zip);
    if (count == 0)
        return g_strdup("is a zip archive; unpack it or, if it is a PyTorch or Keras checkpoint, "
                        "export it to ONNX or TFLite");
    return g_strdup_printf("is a zip archive that holds %s%s; unpack it with 'unzip' and name one "
                           "model",
                           models->str, count > MOST_MODELS_SHOWN ? " and more" : "");
}

/* Of a member that is stored, libarchive hands out the archive's own memory. */
static bool locate(struct archive *zip, struct archive_entry *entry, const uint8_t *bytes,
                   size_t size, struct im_file_part *part) {
    const void *data = NULL;
    size_t block_bytes;
    la_int64_t at;

    if (archive_read_data_block(zip, &data, &block_bytes, &at) != ARCHIVE_OK)
        return false;
    uint64_t offset = (uintptr_t)data - (uintptr_t)bytes;
    uint64_t length = (uint64_t)archive_entry_size(entry);

    if (offset >= size || length > size - offset)
        return false;
    *part = (struct im_file_part){.offset = (size_t)offset, .size = (size_t)length};
    return true;
}

bool im_zip_find_stored(const uint8_t *bytes, size_t size, const char *member,
                        struct im_file_part *part, struct im_error *err) {
    if (!is_zip(bytes, size))
        return true;
    struct archive *zip = archive_read_new();
    struct archive_entry *entry;
    bool found = false;

    archive_read_support_format_zip_seekable(zip);
    /* The checksum would have every weight read. */
    archive_read_set_format_option(zip, "zip", "ignorecrc32", "1");
    bool opened = archive_read_open_memory(zip, bytes, size) == ARCHIVE_OK;

    for (int i = 0; opened && !found && i < MOST_ENTRIES_READ && read_header(zip, &entry); i++)
        found = g_strcmp0(archive_entry_pathname(entry), member) == 0;
    bool ok = !found || locate(zip, entry, bytes, size, part);

    archive_read_free(zip);
    return ok || im_fail(err, IM_ERR_FILE,
                         "its member %s is compressed or cut; unpack it with 'unzip' and name that",
                         member);
}
