/* The scripted runtime's little language, which tests/e2e/scripted.py describes. */
#ifndef IM_TESTS_SCRIPTED_SCRIPT_H
#define IM_TESTS_SCRIPTED_SCRIPT_H

struct script_moment {
    const char *event; /* "open", "load", "run", "prefill" or "decode" */
    long number;       /* of the inference, from 0; or the first token's position */
    int threads;
    const char *provider; /* with its options */
    float *outputs;       /* of a run; ends at `outputs_end` */
    float *outputs_end;
    void (*log)(const char *error);
};

/* Adds the script that the file holds, if any. */
void script_add_file(const char *path);
void script_add(const char *text);
/* Does what is scripted for the moment. Returns NULL, or the text of an error. */
const char *script_play(const struct script_moment *moment);

#endif
