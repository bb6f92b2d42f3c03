#include <stdio.h>
#include <string.h>

#include "protocol/fields.h"
#include "runner/supervisor/supervisor.h"
#include "runner/worker/worker.h"

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    int64_t silence_ms;

    if (argc == 2 && strcmp(mode, "--worker") == 0)
        return im_worker_main();
    if (strcmp(mode, "--bench") == 0)
        return im_standalone_main(argc, argv);
    if (argc == 4 && strcmp(mode, "--serve") == 0 && im_parse_int(argv[3], &silence_ms))
        return im_supervisor_main(argv[0], argv[2], silence_ms);
    if (argc == 2 && strcmp(mode, "--version") == 0) {
        puts(im_supervisor_signature);
        return 0;
    }
    fputs("infermeter-runner is started by infermeter, on the machine that it measures.\n", stderr);
    return 2;
}
