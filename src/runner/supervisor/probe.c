/* Reads the machine. What the text means is for the host to say. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fnmatch.h>
#include <sched.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#ifdef __APPLE__
#include <sys/sysctl.h>
#endif
#ifdef __GLIBC__
#include <gnu/libc-version.h>
#endif

#include "runner/supervisor/files.h"

#define SERIES_PERIOD_NS (250 * IM_NS_PER_MS)

enum { MAX_FILE_BYTES = 32 * 1024, MAX_SERIES_BYTES = 4 << 20, RECORDS_PER_DOUBLING = 512 };

#ifdef __APPLE__
static void add_system_facts(struct im_buf *answer) {
    static const char *const texts[] = {"machdep.cpu.brand_string", "hw.model",
                                        "kern.osproductversion"};
    int64_t memory_bytes = 0;
    size_t size = sizeof memory_bytes;

    if (sysctlbyname("hw.memsize", &memory_bytes, &size, NULL, 0) == 0)
        im_fields_add_int(answer, "memory_bytes", memory_bytes);
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        char text[256] = "";

        size = sizeof text - 1;
        if (sysctlbyname(texts[i], text, &size, NULL, 0) == 0)
            im_fields_add(answer, texts[i], text);
    }
}
#else
static void add_system_facts(struct im_buf *answer) {
    IM_AUTO_BUF list = {0};
    cpu_set_t allowed;

    im_fields_add_int(answer, "memory_bytes",
                      (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
        for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
            if (CPU_ISSET(cpu, &allowed))
                im_buf_printf(&list, "%s%zu", list.size ? "," : "", cpu);
        }
        im_fields_add(answer, "allowed_cpus", im_buf_text(&list));
    }
#ifdef __GLIBC__
    im_fields_add(answer, "glibc", gnu_get_libc_version());
#endif
}
#endif

bool im_probe_machine(struct im_supervisor *supervisor, const struct im_frame *request,
                      struct im_buf *answer, struct im_error *err) {
    struct utsname names;

    (void)request;
    if (uname(&names) != 0)
        return im_fail(err, IM_ERR_TARGET, "uname failed");
    im_fields_add(answer, "system", names.sysname);
    im_fields_add(answer, "kernel", names.release);
    im_fields_add(answer, "machine", names.machine);
    im_fields_add(answer, "hostname", names.nodename);
    im_fields_add_int(answer, "cores", sysconf(_SC_NPROCESSORS_ONLN));
    im_fields_add_int(answer, "page_bytes", sysconf(_SC_PAGESIZE));
    im_fields_add_int(answer, "free_bytes", im_files_free_bytes(supervisor));
    im_fields_add(answer, "folder", im_buf_text(&supervisor->folder));
    add_system_facts(answer);
    return true;
}

static void add_file(const char *path, struct im_buf *out) {
    IM_AUTO_BUF content = {0};

    if (!im_files_read(path, MAX_FILE_BYTES, &content))
        return;
    /* The device tree parts its strings with NUL. */
    for (size_t i = 0; i < content.size; i++)
        content.data[i] = content.data[i] ? content.data[i] : '\n';
    while (content.size && strchr(" \n", content.data[content.size - 1]))
        im_buf_truncate(&content, content.size - 1);
    im_fields_add(out, path, im_buf_text(&content));
}

/* Not glob(), which Android has only from version 9. `rest` is empty or starts with a slash. */
static void add_matches(struct im_buf *path, const char *rest, struct im_buf *out) {
    size_t held = path->size, length = *rest ? 1 + strcspn(rest + 1, "/") : 0;
    IM_AUTO_BUF pattern = {0};

    if (!strpbrk(rest, "*[")) {
        im_buf_printf(path, "%s", rest);
        add_file(im_buf_text(path), out);
    } else if (strcspn(rest, "*[") >= length) {
        im_buf_append(path, rest, length);
        add_matches(path, rest + length, out);
    } else {
        DIR *folder = opendir(im_buf_text(path));

        im_buf_append(&pattern, rest + 1, length - 1);
        for (struct dirent *entry; folder && (entry = readdir(folder));) {
            if (fnmatch(im_buf_text(&pattern), entry->d_name, FNM_PERIOD) != 0)
                continue;
            im_buf_printf(path, "/%s", entry->d_name);
            add_matches(path, rest + length, out);
            im_buf_truncate(path, held);
        }
        if (folder)
            closedir(folder);
    }
    im_buf_truncate(path, held);
}

static void add_files(const struct im_buf *fields, const char *key, struct im_buf *out) {
    IM_AUTO_BUF path = {0};

    for (struct im_field field = {0}; im_fields_next(fields, &field);) {
        if (strcmp(field.key, key) == 0 && field.value[0] == '/')
            add_matches(&path, field.value, out);
    }
}

void im_series_record(struct im_series *series) {
    if (series->records.size < MAX_SERIES_BYTES) {
        im_fields_add_int(&series->records, "at_ns", im_clock_ns());
        add_files(&series->patterns, "watch", &series->records);
    }
    if (++series->count % RECORDS_PER_DOUBLING == 0)
        series->period_ns *= 2;
    series->due_ns = im_clock_ns() + series->period_ns;
}

bool im_probe_sense(struct im_supervisor *supervisor, const struct im_frame *request,
                    struct im_buf *answer, struct im_error *err) {
    struct im_series *series = &supervisor->series;
    IM_AUTO_BUF data = {0};

    (void)answer;
    (void)err;
    add_files(&request->payload, "read", &data);
    im_buf_append(&data, series->records.data, series->records.size);
    im_wire_send_data(&supervisor->wire, &data);

    im_buf_free(&series->records);
    im_buf_free(&series->patterns);
    *series = (struct im_series){.period_ns = SERIES_PERIOD_NS};
    if (im_fields_get(&request->payload, "watch"))
        im_buf_append(&series->patterns, request->payload.data, request->payload.size);
    return true;
}
