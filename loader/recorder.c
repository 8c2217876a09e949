#include "loader/recorder.h"

#include "loader/back_end.h"
#include "loader/tables/clock.h"

CbRecorder *cb_recorder_start(const CbRecordOptions *options, GError **error)
{
    const CbBackEnd *back_end = options->in_process ? &cb_in_process_back_end : &cb_bpf_back_end;
    g_autoptr(CbRecorder) recorder = g_malloc0(back_end->size);
    recorder->back_end = back_end;
    recorder->options = *options;
    return back_end->start(recorder, error) ? g_steal_pointer(&recorder) : NULL;
}

void cb_recorder_free(CbRecorder *recorder)
{
    if (recorder)
        recorder->back_end->clear(recorder);
    g_free(recorder);
}

void cb_recorder_work(CbRecorder *recorder, int wake_fd)
{
    recorder->back_end->work(recorder, wake_fd);
}

gboolean cb_recorder_targets_ended(CbRecorder *recorder)
{
    return recorder->back_end->targets_ended(recorder);
}

CbActivity cb_recorder_activity(const CbRecorder *recorder)
{
    if (recorder->activity)
        return recorder->activity(recorder);
    return cb_harvest_activity(recorder->reader.harvest);
}

void cb_recorder_stop(CbRecorder *recorder)
{
    recorder->back_end->stop(recorder);
    recorder->stopped = TRUE;
    const CbTables *tables = recorder->reader.tables;
    if (!tables)
        return;
    recorder->stop_ns =
        recorder->options.member ? cb_clock_now_ns(tables) : tables->control->stop_ns;
    cb_harvest_collect(recorder->reader.harvest, TRUE);
}

CbProfile *cb_recorder_profile(CbRecorder *recorder)
{
    if (recorder->profile)
        return recorder->profile(recorder);
    const gboolean stopped = recorder->stopped;
    const uint64_t now_ns = stopped ? recorder->stop_ns : cb_clock_now_ns(recorder->reader.tables);
    CbProfile *profile = cb_table_reader_profile(&recorder->reader, now_ns, stopped);
    recorder->back_end->finish_profile(recorder, profile);
    return profile;
}

gint64 cb_thread_cpu_us(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * G_USEC_PER_SEC + used.tv_nsec / 1000;
}

gint64 cb_recorder_remote_cost_us(const CbRecorder *recorder)
{
    return recorder->remote_cost_us;
}
