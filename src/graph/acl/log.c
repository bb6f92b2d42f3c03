#include "graph/acl/log.h"

#include <string.h>

#include "util/text.h"

#define NODE_MARK "Instantiated "
#define NAME_END " Type: "
#define DATA_TYPE_MARK " Data Type: "
#define RECORD_MARK "::configure("
#define PASS_MARK "Running mutating pass"

enum { SNIFFED_BYTES = 64, MAX_RECORDS_PER_NODE = 16, ESCAPE = 0x1b };

static const int64_t max_elements = INT64_C(1) << 40;

struct parser {
    struct im_arena *arena;
    GArray *nodes;
    GPtrArray *node_texts; /* without their prefixes, to compare a later graph with */
    GPtrArray *records;    /* GString */
    bool in_record;
    size_t line;
    size_t repeat_line; /* where the latest graph after the first began, or 0 */
    size_t repeated;    /* its nodes so far */
};

static bool may_be_text(const uint8_t *bytes, size_t size) {
    bool utf16 = size >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2));

    for (size_t i = 0; !utf16 && i < MIN(size, SNIFFED_BYTES); i++) {
        if (g_ascii_iscntrl(bytes[i]) && !g_ascii_isspace(bytes[i]) && bytes[i] != ESCAPE)
            return false;
    }
    return true;
}

/* The last mark is in what the library's examples print, with or without logging. */
bool im_acl_is_log(const uint8_t *bytes, size_t size) {
    g_autofree char *text =
        may_be_text(bytes, size) ? im_text_decode(bytes, MIN(size, IM_ACL_MAX_LOG_BYTES)) : NULL;

    return text &&
           ((strstr(text, NODE_MARK) && strstr(text, DATA_TYPE_MARK)) || strstr(text, "[GRAPH][") ||
            strstr(text, "[ComputeLibrary][") || strstr(text, "Fast math enabled? : "));
}

static char *next_word(char **rest) {
    char *word = *rest + strspn(*rest, " \t");
    char *closing = *word == '{' ? strrchr(word, '}') : NULL;
    char *end = closing ? closing + 1 : word + strcspn(word, " \t");

    *rest = *end ? end + 1 : end;
    *end = '\0';
    return *word ? word : NULL;
}

static bool is_activation(const char *word) {
    static const char *const names[] = {"ABS",        "BOUNDED_RELU",    "ELU",        "GELU",
                                        "HARD_SWISH", "IDENTITY",        "LEAKY_RELU", "LINEAR",
                                        "LOGISTIC",   "LU_BOUNDED_RELU", "RELU",       "SOFT_RELU",
                                        "SQRT",       "SQUARE",          "SWISH",      "TANH",
                                        NULL};

    return g_strv_contains(names, word);
}

/* A key is some words and a colon, with or without blanks around it, and a value is one word. Only
 * a fused activation has no key, and in some releases "Target" has no colon. */
static void read_fields(struct im_arena *arena, char *rest, struct im_acl_node *node) {
    g_autoptr(GArray) fields = g_array_new(FALSE, FALSE, sizeof(struct im_acl_field));
    g_autoptr(GString) key = g_string_new(NULL);

    for (char *word; (word = next_word(&rest));) {
        char *colon = strchr(word, ':');
        size_t length = colon ? (size_t)(colon - word) : strlen(word);

        if (!key->len && is_activation(word)) {
            node->fused_activation = im_arena_strdup(arena, word);
            continue;
        }
        g_string_append(key, key->len && length ? "_" : "");
        g_string_append_len(key, word, (gssize)length);
        if (!colon && strcmp(key->str, "Target") != 0)
            continue;
        const char *value = colon && colon[1] ? colon + 1 : next_word(&rest);
        struct im_acl_field field = {im_arena_strdup(arena, g_string_ascii_down(key)->str),
                                     im_arena_strdup(arena, value ? value : "")};

        g_array_append_val(fields, field);
        g_string_truncate(key, 0);
    }
    node->field_count = fields->len;
    node->fields = im_arena_copy(arena, fields->data, fields->len * sizeof *node->fields);
}

/* Where the node's name ends; NULL in the older form, which starts with the type. */
static char *find_name_end(char *text) {
    char *end = strstr(text, NAME_END);
    const char *data_type = strstr(text, DATA_TYPE_MARK);

    return end && data_type && end > data_type && !strstr(end, DATA_TYPE_MARK) ? NULL : end;
}

static void add_node(struct parser *parser, char *text) {
    struct im_arena *arena = parser->arena;
    char *name_end = find_name_end(text);
    char *rest = name_end ? name_end + strlen(NAME_END) : text;
    struct im_acl_node node = {
        .line = parser->line,
        .record_count = parser->records->len,
        .records = im_arena_array(arena, parser->records->len, sizeof *node.records),
    };

    g_ptr_array_add(parser->node_texts, g_strdup(text));
    node.name = g_strstrip(im_arena_strndup(arena, text, name_end ? (size_t)(name_end - text) : 0));
    const char *type = next_word(&rest);

    node.type = im_arena_strdup(arena, type ? type : "");
    read_fields(arena, rest, &node);
    for (size_t i = 0; i < node.record_count; i++)
        node.records[i] = im_arena_strdup(arena, ((GString *)parser->records->pdata[i])->str);
    g_array_append_val(parser->nodes, node);
}

static bool fail_second_graph(const struct parser *parser, struct im_error *err) {
    im_fail(err, IM_ERR_FILE, "line %zu: a second graph begins, which differs from the first",
            parser->repeat_line);
    return im_advise(err, "Cut the log there, and give one part at a time.");
}

static void start_repeat(struct parser *parser) {
    parser->repeat_line = parser->line;
    parser->repeated = 0;
}

/* Without the lines of the passes, only a name that comes again shows a second run. */
static bool is_first_node_again(const struct parser *parser, const char *text) {
    const struct im_acl_node *nodes = (void *)parser->nodes->data;

    return parser->nodes->len > 1 && strcmp(nodes[0].name, nodes[1].name) != 0 && *nodes[0].name &&
           strcmp(text, parser->node_texts->pdata[0]) == 0;
}

static bool read_node(struct parser *parser, char *text, struct im_error *err) {
    if (strlen(text) > IM_ACL_MAX_LINE_BYTES)
        return im_fail(err, IM_ERR_FILE, "line %zu is longer than the limit of %d bytes",
                       parser->line, IM_ACL_MAX_LINE_BYTES);
    if (is_first_node_again(parser, text))
        start_repeat(parser);
    if (parser->repeat_line)
        return (parser->repeated < parser->nodes->len &&
                strcmp(text, parser->node_texts->pdata[parser->repeated++]) == 0) ||
               fail_second_graph(parser, err);
    if (parser->nodes->len == IM_ACL_MAX_NODES)
        return im_fail(err, IM_ERR_FILE, "the log has more than the limit of %d layers",
                       IM_ACL_MAX_NODES);
    add_node(parser, text);
    g_ptr_array_set_size(parser->records, 0);
    parser->in_record = false;
    return true;
}

static void read_record_line(struct parser *parser, const char *line) {
    const char *name = strstr(line, RECORD_MARK);

    if (name) {
        while (name > line && g_ascii_isalnum(name[-1]))
            name--;
        parser->in_record = parser->records->len < MAX_RECORDS_PER_NODE;
        if (parser->in_record)
            g_ptr_array_add(parser->records, g_string_new(NULL));
    }
    GString *record = parser->in_record ? parser->records->pdata[parser->records->len - 1] : NULL;

    /* A line with the scales of every channel can be long, and what matters is at its start. */
    if (record && record->len < 4 * IM_ACL_MAX_LINE_BYTES)
        g_string_append_printf(record, "%.*s\n", IM_ACL_MAX_LINE_BYTES / 4, name ? name : line);
}

/* Other programs say "Instantiated" too. A line of the library's that is cut must not be missed. */
static char *find_node_text(char *line) {
    char *mark = strstr(line, NODE_MARK);

    if (!mark || !(strstr(mark, DATA_TYPE_MARK) || g_strstr_len(line, mark - line, "[GRAPH][")))
        return NULL;
    mark += strlen(NODE_MARK) - 1;
    mark[strcspn(mark, (char[]){ESCAPE, '\0'})] = '\0';
    return g_strchomp(mark);
}

/* A log that is copied from a web page has no-break spaces. */
static void use_plain_spaces(char *line) {
    static const char no_break[] = "\xc2\xa0";
    char *to = line;

    for (const char *from = line; *from; from++) {
        bool replaced = from[0] == no_break[0] && from[1] == no_break[1];

        from += replaced;
        *to++ = (char)(replaced ? ' ' : *from);
    }
    *to = '\0';
}

static bool read_line(struct parser *parser, char *line, struct im_error *err) {
    use_plain_spaces(line);
    char *node_text = find_node_text(line);

    if (node_text)
        return read_node(parser, node_text, err);
    if (parser->nodes->len > 0 && strstr(line, PASS_MARK))
        start_repeat(parser);
    read_record_line(parser, line);
    return true;
}

static void free_record(void *record) {
    g_string_free(record, TRUE);
}

GArray *im_acl_log_parse(const uint8_t *bytes, size_t size, struct im_arena *arena,
                         struct im_error *err) {
    if (size > IM_ACL_MAX_LOG_BYTES) {
        im_error_set(err, IM_ERR_FILE,
                     "the log is larger than the limit of %d MiB; keep its graph with 'grep GRAPH'",
                     IM_ACL_MAX_LOG_BYTES >> 20);
        return NULL;
    }
    g_autofree char *text = im_text_decode(bytes, size);
    g_autoptr(GArray) nodes = g_array_new(FALSE, FALSE, sizeof(struct im_acl_node));
    g_autoptr(GPtrArray) node_texts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) records = g_ptr_array_new_with_free_func(free_record);
    struct parser parser = {
        .arena = arena, .nodes = nodes, .node_texts = node_texts, .records = records};

    for (char *line = text, *end; line; line = end ? end + 1 : NULL) {
        end = strchr(line, '\n');
        if (end)
            *end = '\0';
        parser.line++;
        if (!read_line(&parser, line, err))
            return NULL;
    }
    if (nodes->len > 0)
        return g_steal_pointer(&nodes);
    im_fail(err, IM_ERR_FILE, "this log of Arm Compute Library holds no graph");
    im_advise(err, "Build the library with logging=1, run a program that uses its graph API, and "
                   "save all that it prints. The layers are the lines that say 'Instantiated'.");
    return NULL;
}

const char *im_acl_node_field(const struct im_acl_node *node, const char *key) {
    for (size_t i = 0; i < node->field_count; i++) {
        if (strcmp(node->fields[i].key, key) == 0)
            return node->fields[i].value;
    }
    return NULL;
}

bool im_acl_shape_parse(const char *text, struct im_acl_shape *shape) {
    g_auto(GStrv) parts = g_strsplit_set(text, ",x", IM_ACL_MAX_RANK);
    int64_t elements = 1;

    *shape = (struct im_acl_shape){0};
    for (char **part = parts; *part; part++) {
        gint64 dim;

        if (!g_ascii_string_to_signed(*part, 10, 1, max_elements / elements, &dim, NULL))
            return false;
        shape->dims[shape->rank++] = dim;
        elements *= dim;
    }
    return shape->rank > 0;
}

int64_t im_acl_shape_dim(const struct im_acl_shape *shape, int axis) {
    return axis < shape->rank ? shape->dims[axis] : 1;
}

int64_t im_acl_shape_elements(const struct im_acl_shape *shape) {
    int64_t elements = 1;

    for (int axis = 0; axis < shape->rank; axis++)
        elements *= shape->dims[axis];
    return elements;
}

bool im_acl_shapes_agree(const struct im_acl_shape *a, const struct im_acl_shape *b,
                         int ignored_axis) {
    for (int axis = 0; axis < MAX(a->rank, b->rank); axis++) {
        if (axis != ignored_axis && im_acl_shape_dim(a, axis) != im_acl_shape_dim(b, axis))
            return false;
    }
    return a->rank > 0 && b->rank > 0;
}
