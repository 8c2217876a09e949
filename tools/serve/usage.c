#include "tools/serve/usage.h"

#include <time.h>
#include <unistd.h>

static void put(GString *text, const char *name, const char *type, const char *help, double value)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append_printf(text, "# HELP %s %s\n# TYPE %s %s\n%s %s\n", name, help, name, type,
                           name, g_ascii_formatd(digits, sizeof digits, "%.15g", value));
}

void cb_append_process_metrics(GString *text, gint64 start_time_us)
{
    struct timespec cpu;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    put(text, "process_cpu_seconds_total", "counter", "The profiler's own CPU time.",
        (double)cpu.tv_sec + (double)cpu.tv_nsec / 1e9);
    put(text, "process_start_time_seconds", "gauge", "When the profiler started, since 1970.",
        (double)start_time_us / G_USEC_PER_SEC);

    g_autofree char *sizes = NULL;
    char *resident = NULL;
    if (!g_file_get_contents("/proc/self/statm", &sizes, NULL, NULL))
        return;
    g_ascii_strtoull(sizes, &resident, 10);
    put(text, "process_resident_memory_bytes", "gauge",
        "The profiler's resident size, with the kernel's tables that it maps.",
        g_ascii_strtod(resident, NULL) * (double)sysconf(_SC_PAGESIZE));
}
