#include "experiment/listing.h"
#include "experiment/plan.h"

enum { MOST_CASES_LISTED = 100 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    g_autoptr(im_problems) problems = im_problems_new("file", size % 2);
    g_autoptr(im_experiment) experiment = im_experiment_parse(bytes, size, problems);
    struct im_error err = {0};

    g_assert(!experiment == (problems->errors > 0));
    /* Planning would search whatever folders the input names. */
    if (!experiment || experiment->model_directories.count)
        return 0;
    g_autoptr(im_plan) plan = im_plan_new(
        experiment, size % 3 ? IM_PLAN_AS_WRITTEN : IM_PLAN_CLASSES, NULL, problems, &err);
    g_autoptr(GString) text = g_string_new(NULL);

    g_assert(!plan == (problems->errors > 0));
    if (!plan || plan->cases->len > MOST_CASES_LISTED)
        return 0;
    im_format_plan_json.write(plan, &(struct im_style){0}, text, &err);
    for (guint i = 0; i < plan->cases->len; i++) {
        const struct im_plan_case *subject = im_plan_case(plan, i);
        const struct im_plan_target *target = im_plan_target(plan, subject->target);
        g_autoptr(GPtrArray) choices = im_plan_choices(plan, subject, target);
        g_autoptr(im_settings) settings = im_plan_target_settings(target, &err);

        if (settings)
            im_plan_apply(plan, choices, settings, &err);
    }
    return 0;
}
