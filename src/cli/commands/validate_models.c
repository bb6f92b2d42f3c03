#include "cli/experiment.h"
#include "measure/case.h"
#include "runtimes/runtimes.h"
#include "util/text.h"

/* With the options of its first case, as a shape or an input file may be what is wrong. */
static struct im_case *open_model(const struct im_plan *plan, const struct im_plan_case *first,
                                  struct im_error *err) {
    g_autoptr(GPtrArray) choices =
        im_plan_choices(plan, first, im_plan_target(plan, first->target));
    g_autoptr(im_settings) settings = im_settings_new();
    g_autoptr(im_case) subject =
        im_plan_apply(plan, choices, settings, err)
            ? im_case_new(im_plan_model(plan, first->model)->path, settings, err)
            : NULL;

    if (!subject || im_runtimes_can_run(subject->graph->format, err))
        return g_steal_pointer(&subject);
    im_error_prepend(err, "%s", subject->model);
    return NULL;
}

static bool validate(const struct im_plan *plan, const struct im_plan_case *first) {
    const struct im_model_entry *model = im_plan_model(plan, first->model);
    g_autofree char *name = im_text_printable(model->name);
    struct im_error err = {0};
    g_autoptr(im_case) subject = open_model(plan, first, &err);
    g_autofree char *summary =
        subject ? g_strdup_printf("%s, %s, %zu layers", model->path, subject->graph->format,
                                  subject->graph->layer_count)
                : g_strdup(model->path);

    return im_cli_conclude(name, subject ? IM_STEP_DONE : IM_STEP_FAILED, summary, &err) ==
           IM_EXIT_OK;
}

static int run(struct im_call *call) {
    IM_AUTO_LOADED loaded = {0};
    int status = im_loaded_read(&loaded, call->own, &(enum im_plan_mode){IM_PLAN_AS_WRITTEN});

    if (status != IM_EXIT_OK)
        return status;
    g_autofree bool *seen = g_new0(bool, loaded.plan->models->len);

    for (guint i = 0; i < loaded.plan->cases->len; i++) {
        const struct im_plan_case *subject = im_plan_case(loaded.plan, i);

        if (!seen[subject->model] && !validate(loaded.plan, subject))
            status = IM_EXIT_FAILED;
        seen[subject->model] = true;
    }
    return status;
}

const struct im_command im_command_validate_models = {
    .name = "validate-models",
    .summary = "check that an experiment's models can be read",
    .details = "Reads each model, and checks its weights, shapes and inputs. Asks no device.",
    IM_EXPERIMENT_COMMAND(im_file_options),
    .position = 6,
    .run = run,
};
