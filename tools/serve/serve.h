/*
 * `serve`: a running recording's totals for Prometheus, and as a folder of files.
 *
 * Each scrape asks the recorder for a snapshot (analysis/relay.h). A Prometheus counter must never
 * go down, but a snapshot's totals can, since a running thread's last stretch is a forecast. So the
 * meter keeps its own totals, and adds only what each snapshot has gained over the ones before
 * (analysis/totals.h). It also bounds the number of series: regions past --max-regions are summed
 * in an overflow row. exposition.c prints the meter, with the families that the table of metrics
 * names, and http.c answers the requests. rotation.c writes the same gains to a file per interval.
 */
#pragma once

#include "loader/model/profile.h"

#include <sys/types.h>

/* ---- Running totals under a bounded number of label sets (meter.c) ---- */

#define CB_DEFAULT_MAX_REGIONS 500

typedef struct {
    char *labels; /* as they go between the braces */
    CbMetrics own;
    uint64_t inclusive_ns;
} CbRegionTotals;

/* Read its members freely; they are the meter's. */
typedef struct {
    GPtrArray *regions; /* CbRegionTotals, in the order of their first appearance */
    guint max_regions;  /* beside the rows that take the overflow */
    guint n_overflowed; /* regions of the last snapshot that had to go to such a row */
    CbHealth health;

    GHashTable *by_labels;
    GHashTable *held_by_program;
    guint held;
    CbProfile *reached;
} CbMeter;

CbMeter *cb_meter_new(guint max_regions);
void cb_meter_free(CbMeter *meter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbMeter, cb_meter_free)

/* With each new snapshot of the recording. */
void cb_meter_update(CbMeter *meter, const CbProfile *snapshot);

/* Past this many bytes, a value loses its middle and gains a hash of the whole. */
#define CB_MAX_LABEL_BYTES 512

/* UTF-8 of at most that size. Texts that differ stay different. The caller frees it. */
char *cb_label_value(const char *bytes);

/* The value for the path of `name` below a path with the value `parent`, which may be NULL. */
char *cb_label_path(const char *parent, const char *name);

/* Appends name="value", escaped, after a comma if there is something before it. */
void cb_label_append(GString *labels, const char *name, const char *value);

/* Fails if two of the attributes, which may be NULL, would have the same label. */
gboolean cb_labels_check_attributes(char **attributes, GError **error);

/* ---- The text format of Prometheus, version 0.0.4 (exposition.c) ---- */

#define CB_EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"

/*
 * The bounds of the histograms, as the recorded buckets (uint32_t) that come first past each: from
 * seconds with commas between, "none", or NULL for the usual ones. The caller frees the array.
 */
GArray *cb_bounds_parse(const char *list, GError **error);

/* The caller frees the text. */
GString *cb_exposition(const CbMeter *meter, const GArray *bounds);

/* What this process uses, under the names that every exporter gives it. */
void cb_append_process_metrics(GString *text, gint64 start_time_us);

/* ---- GET /metrics, answered in a thread of its own (http.c) ---- */

#define CB_DEFAULT_PORT "10944"

typedef struct CbHttp CbHttp;

/* Binds to "HOST:PORT", "[IPV6]:PORT", ":PORT" for every address, or "PORT" for loopback. */
CbHttp *cb_http_open(const char *address, GError **error);
/* Waits for the request that is being answered, and drops the connections. */
void cb_http_free(CbHttp *http);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbHttp, cb_http_free)

/* With the port that it really has. */
const char *cb_http_url(const CbHttp *http);

/* `scrape` gives a new text, and is called for one request at a time. */
gboolean cb_http_start(CbHttp *http, GString *(*scrape)(void *data), void *data, GError **error);

/* ---- A recording of each interval, of which the newest are kept (rotation.c) ---- */

typedef struct CbRotation CbRotation;

/* Fails at once if no file could be written there. The files will belong to `owner` and `group`;
 * -1 leaves either alone. */
CbRotation *cb_rotation_open(const char *folder, guint keep, uid_t owner, gid_t group,
                             GError **error);
void cb_rotation_free(CbRotation *rotation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbRotation, cb_rotation_free)

/* With each new snapshot of the recording. If it cannot write, the next file takes in this time
 * too. */
gboolean cb_rotation_write(CbRotation *rotation, const CbProfile *snapshot, GError **error);
