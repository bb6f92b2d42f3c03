/* Recognising a decoder by its inputs and outputs, in the formats that hold any kind of model. */
#ifndef IM_GRAPH_DECODERS_DECODERS_H
#define IM_GRAPH_DECODERS_DECODERS_H

#include "graph/graph.h"

/* Sets graph->decoder if the graph is one. Reads the configuration files beside graph->file. */
void im_decoder_recognise(struct im_graph *graph);
/* Whether the model has LiteRT's prefill and decode signatures. Its graph for "decode" may then be
 * a decoder. */
bool im_decoder_has_signatures(const struct im_graph *graph);
/* The file of the folder's one decoder. Free it with g_free(). */
char *im_decoder_find_in_folder(const char *folder, struct im_error *err);
/* Sets the MACs per token of an opened decoder that lacks them, if they can be counted. It reads
 * the file again, so that the graph keeps its shapes. */
void im_decoder_count_macs(struct im_graph *graph);

#endif
