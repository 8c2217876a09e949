#include "loader/tables/run_metadata.h"

#include "loader/base/target.h"

#include <sys/utsname.h>
#include <unistd.h>

static void set_if_known(CbProfile *profile, const char *key, char *value)
{
    if (value)
        cb_profile_set_text(profile, key, g_strstrip(value));
    g_free(value);
}

/* The first group of the first line of a file that matches. */
static char *find_in_file(const char *path, const char *pattern)
{
    g_autofree char *text = NULL;
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL) || !g_regex_match(regex, text, 0, &match))
        return NULL;
    return g_match_info_fetch(match, 1);
}

/* Takes the time, which may be NULL. */
static void set_time(CbProfile *profile, const char *key, GDateTime *time)
{
    g_autoptr(GDateTime) taken = time;
    if (taken)
        set_if_known(profile, key, g_date_time_format(taken, "%Y-%m-%dT%H:%M:%S%:z"));
}

void cb_note_executable(CbProfile *profile, const char *path, int64_t modified_s)
{
    cb_profile_set_text(profile, "executable", path);
    set_time(profile, "executable_modified", g_date_time_new_from_unix_local(modified_s));
}

void cb_note_run_metadata(CbProfile *profile, pid_t pid, uint64_t ago_ns)
{
    const gint64 start_us = g_get_real_time() - (gint64)(ago_ns / 1000);
    g_autoptr(CbTarget) target = pid ? cb_target_open(pid) : NULL;
    if (target) {
        set_if_known(profile, "command", cb_proc_command(target->tid));
        set_if_known(profile, "affinity", cb_proc_field(target->tid, "Cpus_allowed_list"));
        cb_profile_set_number(profile, "pid", (uint64_t)pid);
    }

    struct utsname system;
    uname(&system);
    cb_profile_set_text(profile, "host", system.nodename);
    cb_profile_set_text(profile, "kernel", system.release);
    cb_profile_set_text(profile, "architecture", system.machine);
    set_if_known(profile, "cpu",
                 find_in_file("/proc/cpuinfo", "^(?:model name|CPU part)\\s*:(.*)"));
    cb_profile_set_number(profile, "cpus", (uint64_t)sysconf(_SC_NPROCESSORS_ONLN));
    cb_profile_set_number(profile, "page_bytes", (uint64_t)getpagesize());
    set_if_known(
        profile, "clock_source",
        find_in_file("/sys/devices/system/clocksource/clocksource0/current_clocksource", "(.+)"));

    set_time(profile, "start", g_date_time_new_from_unix_local(start_us / G_USEC_PER_SEC));
    cb_profile_set_number(profile, "start_us", (uint64_t)start_us);
    cb_profile_set_text(profile, "version", CALI_BPF_VERSION);
}
