#include "loader/model/main_program.h"

typedef struct {
    const CbProcess *first;
    uint64_t region_ns, cpu_ns;
} Build;

const CbProcess *cb_profile_main_process(const CbProfile *profile)
{
    const CbContents *contents = cb_profile_contents(profile);
    g_autoptr(GHashTable) builds = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(GHashTable) build_of = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < contents->processes->len; i++) {
        CbProcess *process = contents->processes->pdata[i];
        const char *key = process->build_id ? process->build_id : process->program;
        Build *build = g_hash_table_lookup(builds, key ? key : "");
        if (!build) {
            build = g_new(Build, 1);
            *build = (Build){.first = process};
            g_hash_table_insert(builds, (gpointer)(key ? key : ""), build);
        }
        g_hash_table_insert(build_of, process, build);
    }
    for (guint i = 0; i < contents->rows->len; i++) {
        const CbRow *row = contents->rows->pdata[i];
        Build *build = g_hash_table_lookup(build_of, row->thread->process);
        build->region_ns += row->path ? row->metrics.self_ns : 0;
        build->cpu_ns += row->metrics.cpu_ns;
    }

    Build best = {0};
    for (guint i = 0; i < contents->processes->len; i++) {
        const Build *build = g_hash_table_lookup(build_of, contents->processes->pdata[i]);
        if (!best.first || build->region_ns > best.region_ns ||
            (build->region_ns == best.region_ns && build->cpu_ns > best.cpu_ns))
            best = *build;
    }
    return best.first;
}
