#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "measure/quality.h"
#include "options/config.h"
#include "options/settings.h"
#include "protocol/fields.h"
#include "result/identity.h"
#include "result/result.h"
#include "stats/steady.h"
#include "table/table.h"
#include "util/text.h"

static void add_round_ms(struct im_result *result, const double *samples_ms, size_t count) {
    struct im_round round = {.samples = g_new(struct im_sample, count), .count = count};

    for (size_t i = 0; i < count; i++) {
        round.samples[i] = (struct im_sample){round.wall_ns, llround(samples_ms[i] * 1e6)};
        round.wall_ns += round.samples[i].duration_ns;
    }
    im_result_add_round(result, &round);
}

static struct im_result *two_rounds(int64_t trim) {
    struct im_result *result = im_result_new();

    add_round_ms(result, (double[]){5, 1, 3, 2, 100}, 5);
    add_round_ms(result, (double[]){4, 4, 6, 8, 1}, 5);
    result->trim = trim;
    result->batch = 8;
    im_result_summarize(result);
    return result;
}

static void assert_trimmed(int64_t trim, const char *expected) {
    g_autoptr(im_result) result = two_rounds(trim);
    g_autofree char *figures = g_strdup_printf(
        "%.3f %.3f %.3f %.3f", result->figures.trimmed_low_ms, result->figures.trimmed_high_ms,
        result->figures.trimmed_average_all_ms, result->figures.trimmed_average_last_ms);

    assert_string_equal(figures, expected);
}

static void trimming_gives_modelbench_figures(void **state) {
    (void)state;
    assert_trimmed(1, "2.000 6.000 4.000 4.667");
    assert_trimmed(10, "3.000 4.000 3.500 4.000");
}

static void throughput_counts_items(void **state) {
    g_autoptr(im_result) result = two_rounds(IM_UNKNOWN);

    (void)state;
    assert_true(fabs(result->figures.throughput_fps - 8 * 10 / 0.134) < 1e-9);
    assert_true(fabs(result->figures.inferences_per_s - 10 / 0.134) < 1e-9);
    assert_true(result->figures.median_ms == 4 && isnan(result->figures.trimmed_low_ms));
}

static void a_result_survives_json(void **state) {
    g_autoptr(im_result) result = two_rounds(1);
    struct im_error err = {0};

    (void)state;
    result->model.name = "bad \xff byte";
    im_result_warn(result, "noise", "%s", "twice");
    im_result_warn(result, "noise", "%s", "twice");
    im_result_set_extra(result, "later_key", json_real(2));
    g_autoptr(json_t) first = im_result_to_json(result, IM_WITH_SAMPLES);
    g_autoptr(im_result) copy = im_result_from_json(first, &err);
    g_autoptr(json_t) second = im_result_to_json(copy, IM_WITH_SAMPLES);

    assert_true(json_equal(first, second));
    assert_int_equal(copy->warnings.count, 1);
    assert_true(json_is_null(json_object_get(first, "load_ms")));
}

static const char *sample_value(const struct im_option *option) {
    if (option->choices)
        return option->choices[0];
    if (option->value && g_str_has_prefix(option->value, "TYPE"))
        return "f16";
    if (option->type == IM_OPTION_PERCENT)
        return "10%";
    return option->type == IM_OPTION_LIST ? "a=b" : "1";
}

static void every_option_is_found_set_and_copied(void **state) {
    g_autoptr(im_settings) settings = im_settings_new();
    struct im_error err = {0};
    size_t count = 0;

    (void)state;
    for (const struct im_option *option = im_options; option->name; option++, count++) {
        g_auto(GStrv) aliases = g_strsplit(option->aliases ? option->aliases : "", " ", -1);

        for (char **alias = aliases; *alias; alias++)
            assert_ptr_equal(im_option_find(im_options, *alias), option);
        if (!im_settings_set(settings, option->name, sample_value(option), NULL, &err))
            fail_msg("%s", err.message);
    }
    g_autoptr(im_settings) copy = im_settings_copy(settings);
    g_autoptr(json_t) first = im_settings_json(settings);
    g_autoptr(json_t) second = im_settings_json(copy);

    assert_int_equal(json_object_size(first), count);
    assert_true(json_equal(first, second));
}

static char *identity(const char *const *words) {
    g_autoptr(im_settings) settings = im_settings_new();
    g_autoptr(im_result) result = im_result_new();
    struct im_error err = {0};

    for (; *words; words += 2)
        assert_true(im_settings_set(settings, words[0], words[1], NULL, &err));
    result->requested = im_settings_json(settings);
    im_identity_stamp(result);
    return g_strdup(result->case_id);
}

static void identity_ignores_order_and_spelling(void **state) {
    g_autofree char *plain = identity((const char *[]){"time", "0.5", "precision", "f16", NULL});
    g_autofree char *respelled =
        identity((const char *[]){"-infer_precision", "FP16", "timeout", "9", "-t", "500ms", NULL});
    g_autofree char *other = identity((const char *[]){"time", "0.5", "precision", "f32", NULL});

    (void)state;
    assert_string_equal(plain, respelled);
    assert_string_not_equal(plain, other);
}

static void assert_config(const char *text, const char *device, const char *expected) {
    g_autoptr(im_arena) arena = im_arena_new();
    struct im_strings pairs = {0};
    struct im_error err = {0};
    bool parsed = im_config_parse(text, "f", device, &pairs, arena, &err);
    g_autofree char *joined = pairs.count ? g_strjoinv("|", (char **)pairs.items) : g_strdup("");

    assert_string_equal(parsed ? joined : err.message, expected);
}

static void config_files_are_read(void **state) {
    (void)state;
    assert_config("# a b c\n\nA 1\nB = x y # why\nC=2\n", "CPU", "A=1|B=x y|C=2");
    assert_config("A 1\nlonely\n", "CPU", "f:2: 'lonely' is not of the form KEY VALUE");
    assert_config("{\"CPU\": {\"A\": true}, \"GPU\": {\"B\": 2}}", "BATCH:CPU(4)", "A=YES");
    assert_config("{\"AUTO\": {\"DEVICE_PROPERTIES\": {\"CPU\": {\"A\": 1}}}}", "AUTO",
                  "DEVICE_PROPERTIES={CPU:{A:1}}");
}

static void figures_have_fitting_units(void **state) {
    (void)state;
    assert_string_equal(im_format_ms(0.000812).text, "812 ns");
    assert_string_equal(im_format_ms(0.00581).text, "5.81 us");
    assert_string_equal(im_format_ms(0.99996).text, "1.00 ms");
    assert_string_equal(im_format_ms(9.9996).text, "10.0 ms");
    assert_string_equal(im_format_ms(2050).text, "2.05 s");
    assert_string_equal(im_format_ms(NAN).text, "-");
    assert_string_equal(im_format_bytes(64e6).text, "64.0 MB");
    assert_string_equal(im_format_count(2078504).text, "2,078,504");
}

static void hostile_text_stays_text(void **state) {
    g_autoptr(im_table) table = im_table_new(&(struct im_column){"k", "K", IM_COLUMN_TEXT}, 1);
    g_autoptr(GString) out = g_string_new(NULL);

    (void)state;
    im_table_text(table, "=a(\"|\",<b>)\033");
    im_table_write_csv(table, out);
    im_table_write_markdown(table, out);
    im_table_write_text(table, &(struct im_style){0}, out);
    assert_string_equal(out->str, "k\n\"'=a(\"\"|\"\",<b>)\033\"\n"
                                  "| K |\n|:---|\n| =a(\"\\|\",&lt;b&gt;)\\\\x1b |\n"
                                  "K\n=a(\"|\",<b>)\\x1b\n");
}

static void shapes_round_trip(void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    (void)state;
    for (int trial = 0; trial < 1000; trial++) {
        struct im_shape shape = {.rank = g_rand_int_range(random, -1, IM_MAX_RANK + 1)}, copy;
        IM_AUTO_BUF text = {0};

        for (int i = 0; i < shape.rank; i++)
            shape.dims[i] = g_rand_int_range(random, -1, 20);
        im_shape_print(&shape, &text);
        assert_true(im_shape_parse(im_buf_text(&text), &copy));
        assert_true(im_shape_equal(&shape, &copy));
    }
}

static void steadiness_covers_the_truth_and_sees_drift(void **state) {
    enum { TRIALS = 300, COUNT = 200 };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int covered = 0, false_drifts = 0;

    (void)state;
    for (int trial = 0; trial < TRIALS; trial++) {
        double samples[COUNT];
        g_autoptr(im_result) result = im_result_new();

        /* A long tail of slow samples, with a median of 1 + 0.05 ln 2. */
        for (int i = 0; i < COUNT; i++)
            samples[i] = 1 - 0.05 * log(1 - g_rand_double(random));
        struct im_steadiness flat = im_stats_steadiness(samples, COUNT);

        add_round_ms(result, samples, COUNT);
        im_result_summarize(result);
        covered += fabs(result->figures.median_ms / (1 + 0.05 * log(2)) - 1) <= flat.uncertainty;
        false_drifts += fabs(flat.drift) > 0.05;
        for (int i = COUNT / 2; i < COUNT; i++)
            samples[i] *= 1.5;
        assert_true(fabs(im_stats_steadiness(samples, COUNT).drift - 0.5) < 0.1);
    }
    assert_in_range(covered, TRIALS * 90 / 100, TRIALS);
    assert_int_equal(false_drifts, 0);
}

static void one_stall_does_not_blur_a_short_run(void **state) {
    double samples[20];

    (void)state;
    for (int i = 0; i < 20; i++)
        samples[i] = i == 7 ? 100 : 1 + 0.01 * (i % 3);
    assert_true(im_stats_steadiness(samples, 20).uncertainty < 0.011);
}

static void a_steep_rise_is_drift_in_spite_of_noise(void **state) {
    const double samples[] = {1, 2, 5, 4, 6, 7, 9, 8, 14, 12};

    (void)state;
    assert_true(fabs(im_stats_steadiness(samples, 10).drift - 5) < 1e-9);
}

static void waits_for_a_batch_timeout_get_a_warning(void **state) {
    (void)state;
    for (int stalled = 0; stalled <= 1; stalled++) {
        g_autoptr(im_result) result = im_result_new();
        double samples[100];

        for (int i = 0; i < 100; i++)
            samples[i] = stalled && i / 4 == 10 ? 21 : 1;
        result->effective = json_pack("{si}", "auto_batch", 4);
        result->properties = json_pack("[{ssss}]", "name", "AUTO_BATCH_TIMEOUT", "value", "20");
        add_round_ms(result, samples, 100);
        im_result_summarize(result);
        im_quality_check_steadiness(result);
        assert_int_equal(result->warnings.count, stalled);
        if (stalled)
            assert_string_equal(result->warnings.items[0].code, "batch_timeout");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trimming_gives_modelbench_figures),
        cmocka_unit_test(throughput_counts_items),
        cmocka_unit_test(a_result_survives_json),
        cmocka_unit_test(every_option_is_found_set_and_copied),
        cmocka_unit_test(identity_ignores_order_and_spelling),
        cmocka_unit_test(config_files_are_read),
        cmocka_unit_test(figures_have_fitting_units),
        cmocka_unit_test(hostile_text_stays_text),
        cmocka_unit_test(shapes_round_trip),
        cmocka_unit_test(steadiness_covers_the_truth_and_sees_drift),
        cmocka_unit_test(one_stall_does_not_blur_a_short_run),
        cmocka_unit_test(a_steep_rise_is_drift_in_spite_of_noise),
        cmocka_unit_test(waits_for_a_batch_timeout_get_a_warning),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
