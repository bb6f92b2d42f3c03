/* WAV and FLAC, through libsndfile. */
#include <sndfile.h>
#include <string.h>

#include "inputs/readers.h"

enum { MAGIC_BYTES = 12, WAV_HEADER_BYTES = 44, STREAMED_LENGTH_BYTES = 0x7fff0000 };

struct cursor {
    const uint8_t *bytes;
    sf_count_t size, at;
};

static sf_count_t get_length(void *context) {
    return ((struct cursor *)context)->size;
}

static sf_count_t tell(void *context) {
    return ((struct cursor *)context)->at;
}

static sf_count_t seek(sf_count_t offset, int whence, void *context) {
    struct cursor *cursor = context;
    sf_count_t from = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? cursor->at : cursor->size;

    return cursor->at = from + CLAMP(offset, -from, cursor->size - from);
}

static sf_count_t read_bytes(void *out, sf_count_t count, void *context) {
    struct cursor *cursor = context;

    count = CLAMP(count, 0, cursor->size - cursor->at);
    memcpy(out, cursor->bytes + cursor->at, (size_t)count);
    cursor->at += count;
    return count;
}

bool im_sound_recognise(GBytes *file) {
    const char *bytes = g_bytes_get_data(file, NULL);

    return g_bytes_get_size(file) >= MAGIC_BYTES &&
           (memcmp(bytes + 8, "WAVE", 4) == 0 || memcmp(bytes, "fLaC", 4) == 0);
}

/* libsndfile reads what there is of a cut WAV file, and reports success. A program that writes to a
 * pipe cannot know the length, and states one near the largest. */
static bool is_cut(SNDFILE *sound, size_t file_bytes) {
    SF_CHUNK_INFO chunk = {.id = "data", .id_size = 4};
    SF_CHUNK_ITERATOR *found = sf_get_chunk_iterator(sound, &chunk);

    return found && sf_get_chunk_size(found, &chunk) == SF_ERR_NO_ERROR &&
           chunk.datalen < STREAMED_LENGTH_BYTES && chunk.datalen + WAV_HEADER_BYTES > file_bytes;
}

static bool read_samples(SNDFILE *sound, const SF_INFO *info, size_t file_bytes,
                         struct im_array *array, struct im_error *err) {
    if (info->frames <= 0)
        return im_fail(err, IM_ERR_FILE, "it holds no sound");
    if (info->frames > IM_MAX_UNPACKED_BYTES / (int)sizeof(float) / info->channels)
        return im_fail(err, IM_ERR_FILE, "it unpacks to more than the limit of %d GiB",
                       IM_MAX_UNPACKED_BYTES >> 30);
    size_t size = (size_t)(info->frames * info->channels) * sizeof(float);
    float *samples = g_malloc(size);

    *array = (struct im_array){
        .type = IM_DTYPE_FLOAT32,
        .shape = {.rank = 2, .dims = {info->frames, info->channels}},
        .big_endian = G_BYTE_ORDER == G_BIG_ENDIAN,
        .sample_rate_hz = info->samplerate,
    };
    im_array_take(array, g_bytes_new_take(samples, size));
    return (sf_readf_float(sound, samples, info->frames) == info->frames &&
            !is_cut(sound, file_bytes)) ||
           im_fail(err, IM_ERR_FILE, "the sound is cut short");
}

bool im_sound_read(GBytes *file, struct im_array *array, struct im_error *err) {
    SF_VIRTUAL_IO io = {.get_filelen = get_length, .seek = seek, .read = read_bytes, .tell = tell};
    struct cursor cursor = {g_bytes_get_data(file, NULL), (sf_count_t)g_bytes_get_size(file), 0};
    SF_INFO info = {0};

    if (!im_sound_recognise(file))
        return im_fail(err, IM_ERR_FILE, "it is not a WAV or FLAC file");
    SNDFILE *sound = sf_open_virtual(&io, SFM_READ, &info, &cursor);

    if (!sound)
        return im_fail(err, IM_ERR_FILE, "cannot read the sound: %s", sf_strerror(NULL));
    bool read = read_samples(sound, &info, g_bytes_get_size(file), array, err);

    sf_close(sound);
    return read;
}
