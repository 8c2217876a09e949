#include "tools/analysis/relay.h"

#define REST 4 /* times as long as the last answer took */

struct CbRelay {
    GMutex turn; /* held by the one who asks */
    GMutex lock;
    GCond changed;
    gboolean asked;
    CbProfile *answer, *last;
    gint64 began_us, rested_us; /* the recording's alone */
};

CbRelay *cb_relay_new(void)
{
    CbRelay *relay = g_new0(CbRelay, 1);
    g_mutex_init(&relay->turn);
    g_mutex_init(&relay->lock);
    g_cond_init(&relay->changed);
    return relay;
}

void cb_relay_free(CbRelay *relay)
{
    cb_profile_free(relay->last);
    g_cond_clear(&relay->changed);
    g_mutex_clear(&relay->lock);
    g_mutex_clear(&relay->turn);
    g_free(relay);
}

static CbProfile *copy_of(const CbProfile *profile)
{
    CbProfile *copy = cb_profile_new();
    cb_profile_append(copy, profile);
    return copy;
}

CbProfile *cb_relay_ask(CbRelay *relay)
{
    g_mutex_lock(&relay->turn);
    g_mutex_lock(&relay->lock);
    relay->asked = TRUE;
    while (!relay->answer && !relay->last)
        g_cond_wait(&relay->changed, &relay->lock);
    CbProfile *answer = g_steal_pointer(&relay->answer);
    g_mutex_unlock(&relay->lock);
    g_mutex_unlock(&relay->turn);
    return answer ? answer : copy_of(relay->last);
}

gboolean cb_relay_is_asked(CbRelay *relay)
{
    relay->began_us = g_get_monotonic_time();
    g_mutex_lock(&relay->lock);
    const gboolean asked = relay->asked;
    g_mutex_unlock(&relay->lock);
    return asked && relay->began_us >= relay->rested_us;
}

void cb_relay_answer(CbRelay *relay, CbProfile *profile)
{
    const gint64 now_us = g_get_monotonic_time();
    relay->rested_us = now_us + REST * (now_us - relay->began_us);
    g_mutex_lock(&relay->lock);
    relay->asked = FALSE;
    relay->answer = profile;
    g_cond_signal(&relay->changed);
    g_mutex_unlock(&relay->lock);
}

void cb_relay_close(CbRelay *relay, const CbProfile *last)
{
    CbProfile *copy = copy_of(last);
    g_mutex_lock(&relay->lock);
    relay->last = copy;
    g_cond_signal(&relay->changed);
    g_mutex_unlock(&relay->lock);
}
