/* Any bytes as a .cali or JSON file: read into a report, which is printed, and through one of a few
 * queries. */
#include "tests/fuzz/query_run.h"
#include "tools/analysis/view.h"
#include "tools/cali/decode.h"
#include "tools/query/parser.h"
#include "tools/report/format.h"

#include <sys/mman.h>
#include <unistd.h>

static const char *const queries[] = {
    "",
    "FORMAT json(object)",
    "ORDER BY t, path FORMAT json-split",
    "LET a=truncate(i,3), b=sum(t,i,w), c=leaf() SELECT *, count(), avg(b) FORMAT csv",
    "SELECT *, inclusive_sum(t), variance(w), max(kind) WHERE t>1 GROUP BY path, i FORMAT tree",
};

static void print_job(const CbView *view, size_t choice)
{
    static FILE *nowhere;
    nowhere = nowhere ? nowhere : fopen("/dev/null", "we");
    static const CbFormatOptions choices[] = {{.subject = CB_SHOW_MPI},
                                              {.subject = CB_SHOW_EFFICIENCY},
                                              {.subject = CB_SHOW_REGIONS},
                                              {.loop_summary = TRUE, .loop_series = TRUE}};
    const CbFormatOptions *options = &choices[choice % G_N_ELEMENTS(choices)];
    if (cb_format_check(view, options, NULL))
        (choice / 4 % 2 ? cb_format_tree : cb_format_json)(view, options, nowhere);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    int fd = memfd_create("input", MFD_CLOEXEC);
    if (fd < 0 || write(fd, data, size) != (ssize_t)size)
        g_error("cannot hold the input in a file");
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);

    g_autoptr(GError) error = NULL;
    g_autoptr(CbProfile) profile = cb_profile_read(path, &error);
    if (!profile == !error)
        g_error("a failure must have a message, and a success none");
    if (profile) {
        g_autoptr(CbReport) report = cb_report_new(CB_BY_NOTHING, size % 2 == 0, size % 3 != 0);
        cb_report_add(report, profile, "input");
        g_autoptr(CbView) view = cb_view_new(report, &(CbViewOptions){0});
        print_job(view, size / 2);
        g_autoptr(CbQuery) query =
            cb_query_parse(queries[size % G_N_ELEMENTS(queries)], "query", NULL, NULL);
        run_query(query, path);
    }
    close(fd);
    return 0;
}
