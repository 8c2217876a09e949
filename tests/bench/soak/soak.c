/* bench-soak [SECONDS]: the memory of `cali-bpf serve` while processes come and go, with a scrape
 * every second and a recording every five. */
#include "tests/bench/child.h"
#include "tests/bench/memory.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define USUAL_SECONDS 600
#define PARTS 5
#define MOST_GROWTH 1.05 /* from the second part to the last; the first fills the tables */
#define JOBS "cali_bpf_region_calls_total{program=\"bench-churn\",path=\"job\",region=\"job\"} "

static long scrape_jobs(const char *url)
{
    const Child curl = child_start("curl -q -sS --fail --compressed --noproxy '*' %s", url);
    g_autofree char *text = child_finish(&curl, 0);
    const char *line = strstr(text, JOBS);
    return line ? strtol(line + strlen(JOBS), NULL, 10) : 0;
}

/* The mean over one part. */
static double watch(const Child *server, const char *url, guint64 seconds, long *jobs)
{
    double sum_mb = 0;
    for (guint64 second = 0; second < seconds; second++) {
        g_usleep(G_USEC_PER_SEC);
        const long before = *jobs;
        if ((*jobs = scrape_jobs(url)) < before)
            die("a counter went back from %ld to %ld", before, *jobs);
        const Memory memory = memory_of(server->pid);
        sum_mb += memory.own_mb + memory.bpf_mb;
    }
    return sum_mb / (double)seconds;
}

int main(int argc, char **argv)
{
    guint64 seconds = USUAL_SECONDS;
    if (argc > 1 && !g_ascii_string_to_unsigned(argv[1], 10, PARTS, G_MAXINT, &seconds, NULL))
        die("the soak takes a whole number of seconds, %d or more, not '%s'", PARTS, argv[1]);
    setlinebuf(stdout);
    const Child churn = child_start("'" CHURN "'");
    child_await(&churn, "ready");
    const Child server = child_start("'" CALI_BPF_COMMAND "' serve -p %d --listen 0 --record-dir . "
                                     "--record-interval 5 --record-keep 3",
                                     churn.pid);
    g_autofree char *greeting = child_expect(&server, "cali-bpf: recording");
    const char *url = g_strchomp(strstr(greeting, "http://"));
    fputc('\n', churn.in);
    fflush(churn.in);

    double means_mb[PARTS];
    long jobs = 0;
    for (int part = 0; part < PARTS; part++) {
        means_mb[part] = watch(&server, url, seconds / PARTS, &jobs);
        printf("serve, until %4d s: %6.1f MB, with the kernel's tables\n",
               (part + 1) * (int)(seconds / PARTS), means_mb[part]);
    }
    g_autofree char *totals = child_finish(&churn, 0);
    char *rest;
    const long processes = strtol(totals, &rest, 10), made = strtol(rest, NULL, 10);
    if ((jobs = scrape_jobs(url)) != made)
        die("%ld visits were served, not %ld", jobs, made);
    g_free(child_finish(&server, SIGTERM));
    const double growth = means_mb[PARTS - 1] / means_mb[1];
    printf("%ld processes, every visit counted. The last part has %.3f times the memory of the "
           "second (target: at most %.2f, %s).\n",
           processes, growth, MOST_GROWTH, growth <= MOST_GROWTH ? "met" : "MISSED");
    return 0;
}
