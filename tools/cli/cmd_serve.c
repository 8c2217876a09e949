/* cali-bpf serve. Clients and disks have threads of their own, so neither holds up the recording.
 */
#include "tools/analysis/relay.h"
#include "tools/cli/cli.h"
#include "tools/cli/recording.h"
#include "tools/serve/serve.h"

#define DEFAULT_RECORD_SECONDS 60
#define DEFAULT_KEEP 60
#define MOST_KEPT 1000000
#define MOST_REGIONS 100000

static const CbUsage usage = {
    .summary = "Record programs that are running, and offer their regions' totals to Prometheus\n"
               "at /metrics, until SIGTERM or Ctrl-C. Give one of -p, --cgroup and --all.",
    .details = "No file is written unless you ask for one.",
    .example = "sudo cali-bpf serve --all\n"
               "sudo cali-bpf serve --all --listen :" CB_DEFAULT_PORT " --record-dir .",
    .unlisted = {CB_IN_PROCESS_OPTIONS},
};

typedef struct {
    char *listen, *buckets, *max_regions, *record_dir, *record_interval, *record_keep;
} Arguments;

static void clear_arguments(Arguments *arguments)
{
    g_free(arguments->listen);
    g_free(arguments->buckets);
    g_free(arguments->max_regions);
    g_free(arguments->record_dir);
    g_free(arguments->record_interval);
    g_free(arguments->record_keep);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, clear_arguments)

typedef struct {
    CbRelay *relay;
    gint64 start_time_us;
    CbHttp *http;
    GArray *bounds;
    CbMeter *meter;

    CbRotation *rotation; /* NULL without --record-dir */
    double record_seconds;
    GThread *writer;
    GAsyncQueue *ending; /* gets an item when the recording has ended */
    gboolean unwritten;  /* the last file could not be */
} Server;

static void clear_server(Server *server)
{
    g_clear_pointer(&server->http, cb_http_free);
    g_clear_pointer(&server->rotation, cb_rotation_free);
    g_clear_pointer(&server->meter, cb_meter_free);
    g_clear_pointer(&server->bounds, g_array_unref);
    g_async_queue_unref(server->ending);
    cb_relay_free(server->relay);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Server, clear_server)

static GString *scrape(void *data)
{
    Server *server = data;
    g_autoptr(CbProfile) snapshot = cb_relay_ask(server->relay);
    cb_meter_update(server->meter, snapshot);
    GString *text = cb_exposition(server->meter, server->bounds);
    cb_append_process_metrics(text, server->start_time_us);
    return text;
}

static gpointer write_recordings(gpointer data)
{
    Server *server = data;
    const gint64 period_us = (gint64)CLAMP(server->record_seconds * G_USEC_PER_SEC, 1, 1e15);
    const gint64 start_us = g_get_monotonic_time();
    for (gboolean last = FALSE; !last;) {
        const gint64 left_us = period_us - (g_get_monotonic_time() - start_us) % period_us;
        g_async_queue_timeout_pop(server->ending, (guint64)left_us);
        g_autoptr(CbProfile) snapshot = cb_relay_ask(server->relay);
        g_autoptr(GError) error = NULL;
        last = cb_profile_health(snapshot)->complete;
        if (!cb_rotation_write(server->rotation, snapshot, &error) && (last || !server->unwritten))
            cb_say("%s%s", error->message, last ? "" : " (the recording goes on)");
        server->unwritten = error != NULL;
    }
    return NULL;
}

static gboolean step(CbRecorder *recorder, void *data)
{
    Server *server = data;
    if (cb_relay_is_asked(server->relay))
        cb_relay_answer(server->relay, cb_recorder_profile(recorder));
    return TRUE;
}

static void end(const CbProfile *profile, void *data)
{
    Server *server = data;
    cb_relay_close(server->relay, profile);
    g_async_queue_push(server->ending, server);
    if (server->writer)
        g_thread_join(server->writer);
}

static gboolean prepare(Server *server, const Arguments *arguments, GError **error)
{
    uint32_t max_regions = CB_DEFAULT_MAX_REGIONS, keep = DEFAULT_KEEP;
    if ((arguments->record_interval || arguments->record_keep) && !arguments->record_dir)
        return cb_fail_usage(error, "--record-interval and --record-keep go with --record-dir");
    if (arguments->record_dir && !*arguments->record_dir)
        return cb_fail_usage(error, "--record-dir takes a directory, and was given none");
    if (!cb_parse_count("--max-regions", arguments->max_regions, 1, MOST_REGIONS, &max_regions,
                        error) ||
        !cb_parse_count("--record-keep", arguments->record_keep, 1, MOST_KEPT, &keep, error) ||
        !cb_parse_seconds("--record-interval", arguments->record_interval, &server->record_seconds,
                          error) ||
        !(server->bounds = cb_bounds_parse(arguments->buckets, error)) ||
        !(server->http =
              cb_http_open(arguments->listen ? arguments->listen : CB_DEFAULT_PORT, error)))
        return FALSE;
    server->meter = cb_meter_new(max_regions);
    const CbCaller caller = cb_caller();
    return !arguments->record_dir ||
           (server->rotation =
                cb_rotation_open(arguments->record_dir, keep, caller.uid, caller.gid, error));
}

int cb_cmd_serve(int argc, char **argv, GError **error)
{
    g_auto(CbTargets) targets = {0};
    g_auto(Arguments) arguments = {0};
    const GOptionEntry options[] = {
        {"listen", 0, 0, G_OPTION_ARG_FILENAME, &arguments.listen,
         "Where to listen; a port alone is on loopback (" CB_DEFAULT_PORT ")", "[HOST:]PORT"},
        {"max-regions", 0, 0, G_OPTION_ARG_FILENAME, &arguments.max_regions,
         "Series for this many regions; the rest are summed (" G_STRINGIFY(
             CB_DEFAULT_MAX_REGIONS) ")",
         "N"},
        {"buckets", 0, 0, G_OPTION_ARG_FILENAME, &arguments.buckets,
         "Histogram bounds in seconds, or none (doubling, 1 us to 34 s)", "LIST"},
        {"record-dir", 0, 0, G_OPTION_ARG_FILENAME, &arguments.record_dir,
         "Also write a recording of each interval into this directory", "DIR"},
        {"record-interval", 0, 0, G_OPTION_ARG_FILENAME, &arguments.record_interval,
         "How long each of those is (" G_STRINGIFY(DEFAULT_RECORD_SECONDS) ")", "SECONDS"},
        {"record-keep", 0, 0, G_OPTION_ARG_FILENAME, &arguments.record_keep,
         "How many of them to keep (" G_STRINGIFY(DEFAULT_KEEP) ")", "N"},
        {0},
    };
    g_auto(Server) server = {.relay = cb_relay_new(),
                             .start_time_us = g_get_real_time(),
                             .record_seconds = DEFAULT_RECORD_SECONDS,
                             .ending = g_async_queue_new()};
    if (!cb_parse_targets(&usage, options, &argc, &argv, &targets, error) ||
        !cb_targets_check(&targets, "serve", error) ||
        !cb_labels_check_attributes(targets.arguments.record.group_by, error) ||
        !prepare(&server, &arguments, error))
        return 2;

    targets.arguments.record.sum_ended = TRUE;
    const CbWatcher watcher = {step, end, &server};
    g_autoptr(CbRecording) recording =
        cb_recording_start_watched(&targets.arguments, cb_targets_pid(&targets), &watcher, error);
    if (!recording || !cb_http_start(server.http, scrape, &server, error))
        return 1;
    if (server.rotation)
        server.writer = g_thread_new("rotation", write_recordings, &server);
    g_autofree char *what = cb_targets_describe(&targets);
    cb_say("recording %s; metrics at %s", what, cb_http_url(server.http));
    return !cb_recording_complete(recording, targets.seconds, NULL, error) || server.unwritten;
}
