#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <string.h>

#include "../fuzz/target_files.h"
#include "protocol/checksum.h"
#include "target/assess.h"
#include "target/listings.h"
#include "target/readings.h"
#include "target/survey.h"
#include "target/transport.h"

static char *sample(const char *name) {
    g_autofree char *path = g_build_filename(IM_TEST_DATA, "targets", name, NULL);
    char *text = NULL;

    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    return text;
}

/* The machine's facts and its reading, in one object. */
static json_t *describe(const char *name) {
    g_autofree char *text = sample(name);
    IM_AUTO_BUF files = target_files((const uint8_t *)text, strlen(text));
    struct im_topology topology;

    im_topology_read(&files, &files, &topology);
    json_t *facts = im_readings_parse(&files, &topology);

    im_machine_describe(&files, &files, &topology, facts);
    return facts;
}

static void assert_number(const json_t *object, const char *key, double expected) {
    assert_true(fabs(im_json_get_number(object, key) - expected) < 1e-9);
}

static void a_phone_is_read_past_its_quirks(void **state) {
    g_autoptr(json_t) phone = describe("phone.txt");

    (void)state;
    assert_string_equal(im_json_get_text(phone, "soc"), "Tensor G3");
    assert_string_equal(im_json_get_text(phone, "cpu"), "Cortex-A510 + Cortex-X3");
    assert_int_equal(json_array_size(json_object_get(phone, "clusters")), 2);
    assert_number(phone, "temperature_c", 41.5); /* neither the cached 71 nor the voltage's 99 */
    assert_number(phone, "power_w", 2);          /* from milliamps, without the idle ends */
    assert_non_null(im_json_get_text(phone, "throttled_by"));
}

static void an_energy_counter_may_wrap(void **state) {
    g_autoptr(json_t) pc = describe("pc.txt");

    (void)state;
    assert_number(pc, "power_w", 15);
    assert_number(pc, "temperature_c", 55.5);
    assert_string_equal(im_json_get_text(pc, "os"), "Debian 12");
    assert_int_equal(json_array_size(json_object_get(pc, "clusters")), 1);
}

static void only_a_boards_input_rail_counts(void **state) {
    g_autoptr(json_t) board = describe("board.txt");

    (void)state;
    assert_number(board, "power_w", 6);
    assert_string_equal(im_json_get_text(board, "soc"), "maker,chip");
    assert_string_equal(im_json_get_text(board, "throttled_by"), "the kernel, for heat");
}

static void unlabelled_rails_give_no_power_and_the_firmware_is_found_on_any_bus(void **state) {
    g_autoptr(json_t) board = describe("inner_rails.txt");

    (void)state;
    assert_null(json_object_get(board, "power_w"));
    assert_string_equal(im_json_get_text(board, "throttled_by"),
                        "the firmware, for a weak power supply");
}

static bool throttled(const char *before, const char *after, bool fixed_clocks) {
    g_autoptr(im_result) result = im_result_new();

    im_result_add_round(result, &(struct im_round){.before = json_loads(before, 0, NULL),
                                                   .after = json_loads(after, 0, NULL)});
    im_readings_assess(result, fixed_clocks);
    return result->warnings.count && g_strcmp0(result->warnings.items[0].code, "throttling") == 0;
}

static void a_falling_clock_is_throttling_unless_the_governor_explains_it(void **state) {
    static const char fast[] = "{\"clocks_mhz\": [2000], \"clock_limits_mhz\": [2000]}";

    (void)state;
    assert_false(throttled(fast, fast, true));
    assert_false(throttled(fast, "{\"clocks_mhz\": [600], \"temperature_c\": 40}", false));
    assert_true(throttled(fast, "{\"clocks_mhz\": [600], \"temperature_c\": 40}", true));
    assert_true(throttled(fast, "{\"clocks_mhz\": [600], \"temperature_c\": 90}", false));
    assert_true(throttled(fast, "{\"clock_limits_mhz\": [1500]}", false));
}

static void assert_entries(const GPtrArray *entries, const char *expected) {
    g_autoptr(GString) text = g_string_new(NULL);

    for (guint i = 0; i < entries->len; i++) {
        const struct im_target_entry *entry = entries->pdata[i];

        g_string_append_printf(text, "%s=%s=%s;", entry->address, entry->state,
                               entry->details ? entry->details : "");
    }
    assert_string_equal(text->str, expected);
}

static void listings_name_their_targets(void **state) {
    g_autofree char *adb = sample("adb_devices.txt"), *ssh = sample("ssh_config.txt");
    g_autoptr(GPtrArray) phones = im_target_entries_new();
    g_autoptr(GPtrArray) boards = im_target_entries_new();
    g_autoptr(GPtrArray) includes = g_ptr_array_new_with_free_func(g_free);

    (void)state;
    im_listing_adb(adb, phones);
    assert_entries(phones,
                   "R58M12ABCDE=device=SM A525F;adb-1A2B (2)._adb-tls-connect._tcp=offline=;"
                   "0123456789=no permissions=;emulator-5554=unauthorized=;");
    im_listing_ssh(ssh, boards, includes);
    assert_entries(boards, "pi=not checked=;jetson=not checked=;");
    assert_string_equal(includes->pdata[0], "conf.d/*");
}

static void the_runner_follows_the_system_not_the_kernel(void **state) {
    static const char *const cases[][2] = {
        {"Linux aarch64 /lib/ld-linux-aarch64.so.1 /lib/ld-linux-armhf.so.3 end", "linux-aarch64"},
        {"Linux aarch64 /system/bin/linke[r]* /lib/ld-linux-armhf.so.3 end", "linux-armv7"},
        {"Linux armv7l /lib/ld-linux-armhf.so.3 end", "linux-armv7"},
        {"Linux aarch64 /system/bin/getprop /system/bin/linker64 end", "android-aarch64"},
        {"Linux aarch64 /system/bin/getprop /system/bin/linker end", "android-armv7"},
        {"Linux x86_64 /system/bin/getprop /lib64/ld-linux-x86-64.so.2 end", "linux-x86_64"},
        {"Darwin arm64 /lib*/ld[-]* end\r", "macos-aarch64"},
    };
    struct im_survey survey;
    struct im_error err = {0};

    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_true(im_survey_parse(cases[i][0], &survey, &err));
        assert_string_equal(survey.platform, cases[i][1]);
    }
    assert_false(im_survey_parse("Linux aarch64 /lib/ld-musl-aarch64.so.1 end", &survey, &err));
    assert_non_null(strstr(err.message, "musl"));
    assert_false(im_survey_parse("  end", &survey, &err));
}

static void a_set_of_cores_survives_its_text(void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    (void)state;
    for (int turn = 0; turn < 200; turn++) {
        struct im_cpu_set set = {{0}}, again;

        for (int count = g_rand_int_range(random, 1, 40); count > 0; count--)
            im_cpu_set_add(&set, (size_t)g_rand_int_range(random, 0, turn % 3 ? 70 : IM_MAX_CPUS));
        g_autofree char *text = im_cpu_set_text(&set, turn % 2);

        assert_true(im_cpu_set_parse(text, &again));
        assert_memory_equal(&set, &again, sizeof set);
    }
}

static struct im_checksum_text checksum_of(const uint8_t *bytes, size_t size, size_t first_piece) {
    struct im_checksum checksum = {0};

    im_checksum_add(&checksum, bytes, first_piece);
    im_checksum_add(&checksum, bytes + first_piece, size - first_piece);
    return im_checksum_text(&checksum);
}

static void the_checksum_sees_any_damage_however_a_file_is_cut_up(void **state) {
    enum { MAX_BYTES = 300, ROW_BYTES = 16 };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint8_t bytes[MAX_BYTES + 1];

    (void)state;
    for (size_t size = 1; size <= MAX_BYTES; size++) {
        size_t a = g_rand_int(random) % size, b = g_rand_int(random) % size;

        for (size_t i = 0; i < size; i++)
            bytes[i] = (uint8_t)g_rand_int(random);
        bytes[size] = 0;
        struct im_checksum_text whole = checksum_of(bytes, size, 0);

        assert_string_equal(whole.text, checksum_of(bytes, size, a - a % ROW_BYTES).text);
        assert_string_not_equal(whole.text, checksum_of(bytes, size + 1, 0).text);
        for (size_t bit = 0; bit < 8; bit++) {
            bytes[a] ^= 1U << bit;
            assert_string_not_equal(whole.text, checksum_of(bytes, size, 0).text);
            bytes[a] ^= 1U << bit;
        }
        uint8_t moved = bytes[a];

        bytes[a] = bytes[b];
        bytes[b] = moved;
        if (bytes[a] != bytes[b])
            assert_string_not_equal(whole.text, checksum_of(bytes, size, 0).text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_phone_is_read_past_its_quirks),
        cmocka_unit_test(an_energy_counter_may_wrap),
        cmocka_unit_test(only_a_boards_input_rail_counts),
        cmocka_unit_test(unlabelled_rails_give_no_power_and_the_firmware_is_found_on_any_bus),
        cmocka_unit_test(a_falling_clock_is_throttling_unless_the_governor_explains_it),
        cmocka_unit_test(listings_name_their_targets),
        cmocka_unit_test(the_runner_follows_the_system_not_the_kernel),
        cmocka_unit_test(the_checksum_sees_any_damage_however_a_file_is_cut_up),
        cmocka_unit_test(a_set_of_cores_survives_its_text),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
