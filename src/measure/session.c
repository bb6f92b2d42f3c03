#include "measure/session.h"

#include "measure/profile.h"
#include "util/interrupt.h"

void im_session_close(struct im_session *session) {
    g_clear_pointer(&session->target, im_target_close);
}

bool im_session_open(struct im_session *session, const struct im_settings *settings,
                     struct im_error *err) {
    if (!session->target && !session->failure.kind)
        session->target = im_target_open(settings, &session->failure);
    if (!session->target)
        *err = session->failure;
    return session->target && im_interrupt_check(err);
}

bool im_session_rest(struct im_session *session, const struct im_settings *settings,
                     struct im_error *err) {
    struct im_settings rest = *settings;

    if (!im_session_open(session, settings, err))
        return false;
    /* Before anything has run, only the temperature is worth waiting for. */
    if (!session->has_run)
        rest.cooldown_s = 0;
    session->has_run = true;
    return im_target_cool_down(session->target, &rest, err);
}

struct im_result *im_session_bench(struct im_session *session, const struct im_case *subject) {
    struct im_error err = {0};

    if (im_session_rest(session, subject->settings, &err))
        return im_bench_run(session->target, subject, session->observer);
    struct im_result *result = im_case_start_result(subject);

    if (session->target)
        result->target = json_deep_copy(im_target_facts(session->target));
    im_result_fail(result, &err);
    return result;
}

struct im_stages *im_session_profile(struct im_session *session, const struct im_case *subject,
                                     struct im_result *result, struct im_error *err) {
    return im_session_rest(session, subject->settings, err)
               ? im_profile_measure(session->target, subject, result, err)
               : NULL;
}
