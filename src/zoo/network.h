/* Builds a chain of layers and writes it as ONNX. Weights are drawn while they are written, so a
 * model of any size takes a few kilobytes of memory. */
#ifndef IM_ZOO_NETWORK_H
#define IM_ZOO_NETWORK_H

#include <stdint.h>
#include <stdio.h>

#include "util/arena.h"

struct im_network;

/* Its input is "input", 1 x 3 x side x side. */
struct im_network *im_network_new(const char *name, int side);
void im_network_free(struct im_network *network);
IM_DEFINE_AUTOPTR(im_network, im_network_free)

struct im_convolution {
    int channels, kernel, stride, pad, groups;
    double gain; /* 1 keeps the size of activations through a ReLU */
};

/* Each adds the layer `scope` + `name` after the last one. */
void im_network_convolve(struct im_network *network, const char *name,
                         struct im_convolution convolution);
void im_network_dense(struct im_network *network, const char *name, int outputs, double gain);
/* An operator without attributes, such as "Relu". */
void im_network_apply(struct im_network *network, const char *name, const char *op);
void im_network_max_pool(struct im_network *network, const char *name, int kernel, int stride);
void im_network_normalize(struct im_network *network, const char *name);
void im_network_flatten(struct im_network *network, const char *name, int features);
void im_network_multiply(struct im_network *network, const char *name, const char *other);

void im_network_scope(struct im_network *network, const char *format, ...) IM_PRINTF(2, 3);
/* The last layer's output, and its channels. */
const char *im_network_tensor(const struct im_network *network);
int im_network_channels(const struct im_network *network);

/* Names the last layer's output "output". Returns the size of the file. */
uint64_t im_network_finish(struct im_network *network);
/* Only once it is finished. The caller checks the stream for errors. */
void im_network_write(const struct im_network *network, FILE *stream);

#endif
