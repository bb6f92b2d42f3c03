/* Phones, through the user's own adb. */
#include "target/listings.h"
#include "target/remote.h"
#include "target/transport.h"
#include "util/text.h"

/* The one on the PATH, else the Android SDK's. */
static char *adb_program(void) {
    g_autofree char *on_path = g_find_program_in_path("adb");
    const char *sdk = g_getenv("ANDROID_HOME");

    return on_path || !sdk || !*sdk ? g_strdup("adb")
                                    : g_build_filename(sdk, "platform-tools", "adb", NULL);
}

static bool list_phones(GPtrArray *entries, struct im_error *err) {
    g_autofree char *program = adb_program();
    const char *argv[] = {program, "devices", "-l", NULL};
    IM_AUTO_PROCESS adb = {.command.argv = argv, .timeout_ns = im_remote_silence_ns()};

    if (!im_process_run(&adb, err)) {
        err->kind = err->kind == IM_ERR_FILE ? IM_ERR_TARGET : err->kind;
        return false;
    }
    const struct im_buf *said = adb.status ? &adb.errors : &adb.output;
    g_autofree char *text = im_text_decode(im_buf_text(said), said->size);

    if (adb.status)
        return im_fail(err, IM_ERR_TARGET, "'adb devices' failed: %s", g_strstrip(text));
    im_listing_adb(text, entries);
    return true;
}

static const char *remedy(const char *state) {
    static const struct {
        const char *state, *remedy;
    } remedies[] = {
        {.state = "unauthorized",
         .remedy = "Unlock the phone, and accept its question about USB debugging."},
        {.state = "authorizing", .remedy = "Wait a moment, and try again."},
        {.state = "connecting", .remedy = "Wait a moment, and try again."},
        {.state = "offline", .remedy = "Plug it in again, or run 'adb reconnect offline'."},
        {.state = "no permissions",
         .remedy = "Install the udev rules for Android phones, and join the plugdev group."},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(remedies); i++) {
        if (g_str_equal(state, remedies[i].state))
            return remedies[i].remedy;
    }
    return "Start Android on it.";
}

static void advise_choices(const GPtrArray *phones, struct im_error *err) {
    if (phones->len)
        im_error_append(err, "Choose one of:");
    for (guint i = 0; i < phones->len; i++) {
        const struct im_target_entry *phone = phones->pdata[i];
        g_autofree char *word = im_text_shell_word(phone->name);

        im_error_append(err, "  --on %s   (%s)", word,
                        phone->ready && phone->details ? phone->details : phone->state);
    }
}

/* adb takes HOST for HOST:PORT. Its index, or -1. */
static gint only_phone_on_host(const GPtrArray *phones, const char *host) {
    g_autofree char *prefix = g_strconcat(host, ":", NULL);
    gint found = -1, count = 0;

    for (guint i = 0; i < phones->len; i++) {
        if (g_str_has_prefix(((const struct im_target_entry *)phones->pdata[i])->address, prefix)) {
            found = (gint)i;
            count++;
        }
    }
    return count == 1 ? found : -1;
}

/* The phone that adb itself would take, in whatever state. */
static struct im_target_entry *find_phone(const char *address, struct im_error *err) {
    g_autoptr(GPtrArray) phones = im_target_entries_new();
    const char *serial = address && *address ? address : g_getenv("ANDROID_SERIAL");
    bool named = serial && *serial;

    if (!list_phones(phones, err))
        return NULL;
    for (guint i = 0; i < phones->len; i++) {
        const struct im_target_entry *phone = phones->pdata[i];

        if (named ? g_str_equal(phone->address, serial) : phones->len == 1)
            return g_ptr_array_steal_index(phones, i);
    }
    gint on_host = named ? only_phone_on_host(phones, serial) : -1;

    if (on_host >= 0)
        return g_ptr_array_steal_index(phones, (guint)on_host);
    if (named)
        im_error_set(err, IM_ERR_TARGET, "no phone with the serial '%s' is attached", serial);
    else if (phones->len)
        im_error_set(err, IM_ERR_TARGET, "several phones are attached, and no serial is given");
    else
        im_error_set(err, IM_ERR_TARGET, "no phone is attached");
    advise_choices(phones, err);
    if (named || !phones->len)
        im_error_append(err, "A phone needs USB debugging on, or 'adb connect HOST:PORT'.");
    return NULL;
}

static bool connect_phone(struct im_target *target, const char *address,
                          const struct im_settings *settings, struct im_error *err) {
    g_autoptr(im_target_entry) phone = find_phone(address, err);

    if (!phone)
        return false;
    if (!phone->ready)
        return im_fail(err, IM_ERR_TARGET, "%s is not ready: adb says '%s'\n%s", phone->name,
                       phone->state, remedy(phone->state));
    g_autofree char *program = adb_program();
    const char *argv[] = {program, "-s", phone->address, "shell", "sh", NULL};
    struct im_remote remote = {
        .command.argv = argv, .base = "/data/local/tmp", .push_name = "infermeter"};

    target->name = im_arena_strdup(target->arena, phone->name);
    return im_remote_connect(target, &remote, settings, err);
}

static struct im_target_entry *check_phone(const char *address,
                                           const struct im_settings *settings) {
    struct im_error err = {0};
    struct im_target_entry *phone = find_phone(address, &err);

    (void)settings;
    return phone ? phone : im_target_entry_new("adb", address, "not attached", err.message, false);
}

const struct im_transport im_transport_adb = {
    .kind = "adb", .connect = connect_phone, .list = list_phones, .check = check_phone};
