#include "cli/experiment.h"

#include <unistd.h>

#include "cli/output.h"
#include "cli/terminal.h"
#include "experiment/listing.h"
#include "experiment/sinks/gate.h"
#include "experiment/sinks/paths.h"
#include "report/comparison/write.h"
#include "report/report.h"
#include "util/file.h"
#include "util/interrupt.h"
#include "util/log.h"
#include "util/text.h"

enum { WEEK_S = 7 * 24 * 3600, MOST_CASES_PRINTED = 100 };

const struct im_experiment_flags im_experiment_flag_defaults = {
    .program = "infermeter", .timeout_s = NAN, .cooldown_s = NAN, .retries = 2};

/* clang-format off */
const struct im_option im_file_options[] = {IM_FILE_OPTIONS, {0}};
const struct im_option im_step_options[] = {IM_FILE_OPTIONS, IM_DRY_RUN_OPTION, {0}};
const struct im_option im_run_options[] = {
    IM_FILE_OPTIONS,
    IM_DRY_RUN_OPTION,
    IM_RESUME_OPTION,
    IM_ALLOW_OPTIONS,
    {.name = "timeout", .value = "SECONDS", IM_FLAG_AT(timeout_s), .type = IM_OPTION_SECONDS,
     .max = WEEK_S, .help = "The limit for one run, in place of run.timeout_sec. 0: none."},
    {.name = "cooldown", .value = "SECONDS", IM_FLAG_AT(cooldown_s), .type = IM_OPTION_SECONDS,
     .max = WEEK_S, .help = "The pause between runs, in place of run.cooldown_sec."},
    {.name = "store", .value = "FILE", IM_FLAG_AT(store), .type = IM_OPTION_PATH,
     .help = "Where results go. Default: artifacts/<run_id>/results.db, or shards/<id>.db there."},
    {.name = "shard", .value = "ID", IM_FLAG_AT(shard),
     .help = "Measure only this one of 'plan --shards', by its id or its number from 1."},
    {.name = "series", .value = "NAME", IM_FLAG_AT(series),
     .help = "Report shards together only if they share this name, such as a job's number."},
    {0},
};
/* clang-format on */

void im_loaded_clear(struct im_loaded *loaded) {
    im_plan_free(loaded->plan);
    im_experiment_free(loaded->experiment);
}

static void print_problems(const struct im_problems *problems) {
    for (guint i = 0; i < problems->listed->len; i++) {
        const struct im_problem *problem = &g_array_index(problems->listed, struct im_problem, i);

        im_log(problem->is_error ? IM_LOG_ERROR : IM_LOG_WARNING, "%s", problem->text);
    }
    if (problems->left_out)
        im_log(IM_LOG_WARNING, "%zu more problems are not shown", problems->left_out);
}

/* Without a plan, the models may be elsewhere, so what is wrong with them is not told. */
static void check_sink_paths(const struct im_loaded *loaded, const struct im_step_call *step,
                             struct im_problems *problems) {
    g_autofree char *store = im_step_store_path(step);
    g_autoptr(im_problems) untold = im_problems_new(problems->file, false);
    struct im_error ignored;
    g_autoptr(im_plan) plan =
        loaded->plan ? NULL
                     : im_plan_new(loaded->experiment, IM_PLAN_AS_WRITTEN, NULL, untold, &ignored);

    im_sink_paths_check(loaded->experiment, plan ? plan : loaded->plan, store, problems);
}

static void allow(const struct im_criteria *allowed, struct im_criteria *criteria) {
    criteria->allow_undecided = criteria->allow_undecided || allowed->allow_undecided;
    criteria->allow_missing = criteria->allow_missing || allowed->allow_missing;
}

int im_loaded_read(struct im_loaded *loaded, const struct im_experiment_flags *flags,
                   const enum im_plan_mode *mode) {
    struct im_error err = {0};

    if (!flags->config) {
        im_fail(&err, IM_ERR_USAGE,
                "name the experiment with -c FILE; 'infermeter init' writes one");
        return im_cli_fail(&err);
    }
    g_autoptr(GBytes) bytes = im_file_read(flags->config, IM_YAML_FILE_LIMIT_BYTES, &err);
    g_autoptr(im_problems) problems = im_problems_new(flags->config, flags->strict);

    if (!bytes) {
        im_cli_fail(&err);
        return IM_EXIT_USAGE;
    }
    loaded->experiment =
        im_experiment_parse(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), problems);
    const struct im_step_call step = {.experiment = loaded->experiment, .store = flags->store};

    if (loaded->experiment && mode) {
        g_autoptr(json_t) earlier =
            flags->resume && *mode == IM_PLAN_ATTACHED ? im_step_earlier_phones(&step) : NULL;

        loaded->plan = im_plan_new(loaded->experiment, *mode, earlier, problems, &err);
    }
    if (loaded->experiment) {
        check_sink_paths(loaded, &step, problems);
        allow(&flags->allowed, &loaded->experiment->report.criteria);
    }
    print_problems(problems);
    if (problems->errors)
        return IM_EXIT_USAGE;
    if (!loaded->plan)
        return mode ? im_cli_fail(&err) : IM_EXIT_OK;
    loaded->plan->timeout_s = flags->timeout_s;
    loaded->plan->cooldown_s = flags->cooldown_s;
    return IM_EXIT_OK;
}

/* A line that cannot be written must not end a long run. */
static void print_text(const GString *text) {
    struct im_error ignored;

    im_cli_print(text, &ignored);
}

static void print_step(const char *mark, enum im_ink ink, const char *step, const char *summary) {
    struct im_style style = im_cli_style(STDOUT_FILENO);
    g_autoptr(GString) line = g_string_new(NULL);
    g_autofree char *text = im_text_printable(summary);

    im_style_print(&style, line, ink, "%s", mark);
    g_string_append_printf(line, " %s%s%s\n", step, *text ? ": " : "", text);
    print_text(line);
}

int im_cli_conclude(const char *step, enum im_step_outcome outcome, const char *summary,
                    const struct im_error *err) {
    if (outcome == IM_STEP_DONE) {
        print_step("[OK]", IM_INK_GREEN, step, summary);
        return IM_EXIT_OK;
    }
    print_step("[FAIL]", IM_INK_RED, step, summary);
    return outcome == IM_STEP_REJECTED ? IM_EXIT_OK : im_cli_fail(err);
}

static void print_results(const struct im_step_call *step) {
    g_autofree char *path = im_step_store_path(step);
    g_autoptr(im_report) report = im_step_new_report(step->experiment);
    struct im_style style = im_cli_style(STDOUT_FILENO);
    g_autoptr(GString) text = g_string_new("\n");
    struct im_error ignored;

    if (step->plan->cases->len > MOST_CASES_PRINTED)
        im_log(IM_LOG_NOTICE, "For the best cases: infermeter report %s --best", path);
    else if (im_report_read(report, path, &ignored) && im_report_finish(report, &ignored) &&
             im_format_report_text.write(report, &style, text, &ignored))
        print_text(text);
}

static void print_comparison(struct im_comparison *comparison) {
    struct im_style style = im_cli_style(STDOUT_FILENO);
    g_autoptr(GString) text = g_string_new("\n");
    struct im_error ignored;

    if (im_format_comparison_text.write(&(struct im_collection){.comparison = comparison}, &style,
                                        text, &ignored))
        print_text(text);
}

static int conclude_gate(struct im_step_call *step, int status) {
    g_autoptr(im_comparison) gate = g_steal_pointer(&step->gate);

    return gate ? im_cli_tell_checks(&gate->checks, &gate->criteria, status) : status;
}

int im_cli_judge_experiment(const struct im_loaded *loaded, const struct im_experiment_flags *flags,
                            int status) {
    g_autoptr(GString) summary = g_string_new(NULL);
    struct im_step_call step = {
        .experiment = loaded->experiment, .store = flags->store, .summary = summary};
    struct im_error err = {0};
    enum im_step_outcome outcome = im_step_judge(&step, &err);
    bool failed = outcome == IM_STEP_PARTLY || outcome == IM_STEP_FAILED;
    int own = conclude_gate(&step, failed ? im_cli_fail(&err) : IM_EXIT_OK);

    if (own == IM_EXIT_OK || status == IM_EXIT_REGRESSION)
        return status;
    return own == IM_EXIT_UNDECIDED && status != IM_EXIT_OK ? status : own;
}

static const struct step {
    const char *name;
    enum im_step_outcome (*run)(struct im_step_call *step, struct im_error *err);
} all_steps[] = {
    {"build", im_step_build}, {"package", im_step_package}, {"deploy", im_step_deploy},
    {"run", im_step_run},     {"distribute", NULL},         {"report", im_step_report},
};

static int run_in_order(struct im_step_call *step, const struct im_experiment_flags *flags,
                        unsigned steps, bool announce) {
    const struct im_lab_options lab = {flags->config, flags->program, flags->retries};
    int status = IM_EXIT_OK;

    for (size_t i = 0; i < G_N_ELEMENTS(all_steps); i++) {
        struct im_error err = {0};

        if (!(steps & 1U << i))
            continue;
        if (announce)
            print_step("[*]", IM_INK_PLAIN, all_steps[i].name, "");
        g_string_truncate(step->summary, 0);
        enum im_step_outcome outcome =
            all_steps[i].run ? all_steps[i].run(step, &err) : im_lab_distribute(step, &lab, &err);
        int step_status = im_cli_conclude(all_steps[i].name, outcome, step->summary->str, &err);

        status = MAX(status, step_status);
        if (im_interrupted())
            return IM_EXIT_INTERRUPTED;
        if (outcome == IM_STEP_FAILED)
            return status;
    }
    if (step->gate && step->gate->candidates.count)
        print_comparison(step->gate);
    else if ((steps & (IM_STEP_RUN | IM_STEP_DISTRIBUTE)) && !step->shard &&
             step->experiment->run.enabled)
        print_results(step);
    return status;
}

static int list_cases(const struct im_plan *plan) {
    struct im_style style = im_cli_style(STDOUT_FILENO);
    g_autoptr(GString) text = g_string_new(NULL);
    struct im_error err = {0};

    return im_format_plan_text.write(plan, &style, text, &err) && im_cli_print(text, &err)
               ? IM_EXIT_OK
               : im_cli_fail(&err);
}

static int read_for(struct im_loaded *loaded, const struct im_experiment_flags *flags,
                    unsigned steps) {
    enum im_plan_mode mode = IM_PLAN_AS_WRITTEN;

    if ((steps & IM_STEP_DISTRIBUTE) || flags->shard)
        mode = IM_PLAN_CLASSES;
    else if ((steps & (IM_STEP_DEPLOY | IM_STEP_RUN)) && !flags->dry_run)
        mode = IM_PLAN_ATTACHED;
    bool plans = flags->dry_run || (steps & ~(unsigned)(IM_STEP_BUILD | IM_STEP_REPORT));

    return im_loaded_read(loaded, flags, plans ? &mode : NULL);
}

int im_cli_run_steps(const struct im_call *call, const struct im_experiment_flags *flags,
                     unsigned steps) {
    const char *ci = g_getenv("CI");
    bool plain = call->verbose || (ci && g_ascii_strcasecmp(ci, "true") == 0);
    IM_AUTO_LOADED loaded = {0};
    int status = read_for(&loaded, flags, steps);

    if (status != IM_EXIT_OK)
        return status;
    if (flags->dry_run || ((steps & (IM_STEP_RUN | IM_STEP_DISTRIBUTE)) && !flags->shard))
        im_gate_foresee(loaded.experiment);
    if (flags->dry_run)
        return list_cases(loaded.plan);
    g_autoptr(GString) summary = g_string_new(NULL);
    struct im_step_call step = {.experiment = loaded.experiment,
                                .plan = loaded.plan,
                                .store = flags->store,
                                .resume = flags->resume,
                                .shard = flags->shard,
                                .series = flags->series,
                                .bundle_if_needed = steps & IM_STEP_RUN,
                                .summary = summary};

    if (plain)
        im_terminal_hide_progress();
    im_interrupt_catch();
    status = run_in_order(&step, flags, steps, plain);
    return conclude_gate(&step, status);
}
