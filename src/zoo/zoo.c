#include "zoo/zoo.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/file.h"
#include "util/log.h"
#include "zoo/network.h"

#define PREFIX "builtin:"

const char *const im_zoo_names[] = {
    PREFIX "mobileone-s0",
    PREFIX "mobileone-s1",
    PREFIX "mobileone-s2",
    PREFIX "mobileone-s3",
    PREFIX "mobileone-s4",
    PREFIX "alexnet",
    NULL,
};

enum { STAGES = 4, CLASSES = 1000 };

/* Vasu et al. (2023), "MobileOne", in its form at inference time. In the order of the names. */
static const struct mobileone {
    int channels[STAGES];
    int excited_blocks[STAGES]; /* the last ones of the stage have squeeze-and-excitation */
} mobileones[] = {
    {.channels = {48, 128, 256, 1024}},
    {.channels = {96, 192, 512, 1280}},
    {.channels = {96, 256, 640, 2048}},
    {.channels = {128, 320, 768, 2048}},
    {.channels = {192, 448, 896, 2048}, .excited_blocks = {0, 0, 5, 1}},
};

static struct im_convolution pointwise(int channels, double gain) {
    return (struct im_convolution){
        .channels = channels, .kernel = 1, .stride = 1, .groups = 1, .gain = gain};
}

static void add_excitation(struct im_network *network) {
    const char *excited = im_network_tensor(network);
    int channels = im_network_channels(network);

    im_network_apply(network, "se.pool", "GlobalAveragePool");
    im_network_convolve(network, "se.reduce", pointwise(channels / 16, 0.1));
    im_network_apply(network, "se.relu", "Relu");
    im_network_convolve(network, "se.expand", pointwise(channels, 0.1));
    im_network_apply(network, "se.sigmoid", "Sigmoid");
    im_network_multiply(network, "se.scale", excited);
}

static void add_unit(struct im_network *network, struct im_convolution convolution, bool excited) {
    /* The sigmoid's gate is near one half. */
    convolution.gain *= excited ? 2 : 1;
    im_network_convolve(network, "conv", convolution);
    if (excited)
        add_excitation(network);
    im_network_apply(network, "relu", "Relu");
}

static struct im_network *build_mobileone(const char *name, const struct mobileone *variant) {
    static const int blocks[STAGES] = {2, 8, 10, 1};
    struct im_network *network = im_network_new(name, 224);

    im_network_scope(network, "stem.");
    add_unit(network,
             (struct im_convolution){.channels = MIN(64, variant->channels[0]),
                                     .kernel = 3,
                                     .stride = 2,
                                     .pad = 1,
                                     .groups = 1,
                                     .gain = 1},
             false);
    for (int stage = 0; stage < STAGES; stage++) {
        for (int block = 0; block < blocks[stage]; block++) {
            bool excited = block >= blocks[stage] - variant->excited_blocks[stage];
            int width = im_network_channels(network), stride = block == 0 ? 2 : 1;

            im_network_scope(network, "stage%d.%d.depthwise.", stage + 1, block);
            add_unit(network,
                     (struct im_convolution){.channels = width,
                                             .kernel = 3,
                                             .stride = stride,
                                             .pad = 1,
                                             .groups = width,
                                             .gain = 1},
                     excited);
            im_network_scope(network, "stage%d.%d.pointwise.", stage + 1, block);
            add_unit(network, pointwise(variant->channels[stage], 1), excited);
        }
    }
    im_network_scope(network, "head.");
    im_network_apply(network, "pool", "GlobalAveragePool");
    im_network_flatten(network, "flatten", im_network_channels(network));
    im_network_dense(network, "fc", CLASSES, 1);
    return network;
}

/* Krizhevsky et al. (2012), with its two groups. */
static struct im_network *build_alexnet(const char *name) {
    static const struct {
        struct im_convolution convolution;
        const char *conv, *relu, *norm, *pool;
    } layers[] = {
        {.convolution = {.channels = 96, .kernel = 11, .stride = 4, .groups = 1, .gain = 1},
         .conv = "conv1",
         .relu = "relu1",
         .norm = "norm1",
         .pool = "pool1"},
        {.convolution =
             {.channels = 256, .kernel = 5, .stride = 1, .pad = 2, .groups = 2, .gain = 1},
         .conv = "conv2",
         .relu = "relu2",
         .norm = "norm2",
         .pool = "pool2"},
        {.convolution =
             {.channels = 384, .kernel = 3, .stride = 1, .pad = 1, .groups = 1, .gain = 1},
         .conv = "conv3",
         .relu = "relu3"},
        {.convolution =
             {.channels = 384, .kernel = 3, .stride = 1, .pad = 1, .groups = 2, .gain = 1},
         .conv = "conv4",
         .relu = "relu4"},
        {.convolution =
             {.channels = 256, .kernel = 3, .stride = 1, .pad = 1, .groups = 2, .gain = 1},
         .conv = "conv5",
         .relu = "relu5",
         .pool = "pool5"},
    };
    struct im_network *network = im_network_new(name, 227);

    for (size_t i = 0; i < G_N_ELEMENTS(layers); i++) {
        im_network_convolve(network, layers[i].conv, layers[i].convolution);
        im_network_apply(network, layers[i].relu, "Relu");
        if (layers[i].norm)
            im_network_normalize(network, layers[i].norm);
        if (layers[i].pool)
            im_network_max_pool(network, layers[i].pool, 3, 2);
    }
    im_network_flatten(network, "flatten", 256 * 6 * 6);
    im_network_dense(network, "fc6", 4096, 1);
    im_network_apply(network, "relu6", "Relu");
    im_network_dense(network, "fc7", 4096, 1);
    im_network_apply(network, "relu7", "Relu");
    /* Small logits keep the softmax clear of denormals, even for pixels up to 255. */
    im_network_dense(network, "fc8", CLASSES, 0.05);
    im_network_apply(network, "prob", "Softmax");
    return network;
}

static bool write_file(const struct im_network *network, const char *path, struct im_error *err) {
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *temporary = g_strconcat(path, ".XXXXXX", NULL);

    if (!im_folder_make(folder, err))
        return im_advise(err, "Set INFERMETER_HOME to a folder that you can write to.");
    int descriptor = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, 0666);
    FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, "wb");

    if (stream) {
        im_network_write(network, stream);
        bool whole = !ferror(stream);

        if (fclose(stream) == 0 && whole && rename(temporary, path) == 0)
            return true;
    }
    im_fail(err, IM_ERR_FILE, "cannot write %s: %s", path, g_strerror(errno));
    unlink(temporary);
    return im_advise(err, "Set INFERMETER_HOME to a writable folder with enough space.");
}

char *im_zoo_resolve(const char *model, struct im_error *err) {
    if (!g_str_has_prefix(model, PREFIX))
        return g_strdup(model);
    size_t index = 0;

    while (im_zoo_names[index] && g_ascii_strcasecmp(im_zoo_names[index], model) != 0)
        index++;
    if (!im_zoo_names[index]) {
        im_fail(err, IM_ERR_USAGE, "there is no model %s", model);
        im_advise(err, "The built-in models are builtin:mobileone-s0 to builtin:mobileone-s4, "
                       "and builtin:alexnet.");
        return NULL;
    }
    const char *name = im_zoo_names[index] + strlen(PREFIX);
    g_autoptr(im_network) network = index < G_N_ELEMENTS(mobileones)
                                        ? build_mobileone(name, &mobileones[index])
                                        : build_alexnet(name);
    uint64_t size_bytes = im_network_finish(network);
    g_autofree char *relative = g_strdup_printf("models/%s.onnx", name);
    g_autofree char *path = im_home_path(relative);
    struct stat info;

    if (stat(path, &info) == 0 && (uint64_t)info.st_size == size_bytes)
        return g_steal_pointer(&path);
    im_log_progress(-1, "writing %s", im_zoo_names[index]);
    bool written = write_file(network, path, err);

    im_log_progress(-1, "%s", "");
    return written ? g_steal_pointer(&path) : NULL;
}
