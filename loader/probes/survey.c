#include "loader/probes/survey.h"

#include "loader/probes/emulators.h"

#define LASTS_US 1000000

struct CbSurvey {
    const CbScope *scope;
    gboolean all;
    GHashTable *inodes;
    gint64 until_us;
};

CbSurvey *cb_survey_new(const CbScope *scope, gboolean all)
{
    const CbSurvey survey = {scope, all, .inodes = g_hash_table_new(NULL, NULL)};
    return g_memdup2(&survey, sizeof survey);
}

void cb_survey_free(CbSurvey *survey)
{
    g_hash_table_unref(survey->inodes);
    g_free(survey);
}

gboolean cb_survey_is_target(const CbSurvey *survey, pid_t pid)
{
    return survey->all || cb_scope_contains(survey->scope, pid);
}

static void look_at_everyone(CbSurvey *survey)
{
    g_autoptr(GArray) pids = cb_list_ids("/proc");
    g_hash_table_remove_all(survey->inodes);
    for (guint i = 0; i < pids->len; i++) {
        const pid_t pid = g_array_index(pids, pid_t, i);
        g_autoptr(CbTarget) other = cb_target_open(pid);
        if (!other || (cb_survey_is_target(survey, pid) && !cb_emulator_of(other)))
            continue;
        /* The kernel puts breakpoints into a file that is mapped as data too. */
        for (guint m = 0; m < other->mappings->len; m++)
            g_hash_table_add(survey->inodes,
                             (gpointer)g_array_index(other->mappings, CbMapping, m).inode);
    }
    survey->until_us = g_get_monotonic_time() + LASTS_US;
}

gboolean cb_survey_finds(CbSurvey *survey, uint64_t inode)
{
    if (g_get_monotonic_time() >= survey->until_us)
        look_at_everyone(survey);
    return g_hash_table_contains(survey->inodes, (gpointer)inode);
}

void cb_survey_note(CbSurvey *survey, pid_t pid, const CbMapping *code)
{
    if (cb_emulator_of_file(code->path))
        cb_survey_forget(survey);
    else if (g_get_monotonic_time() < survey->until_us && !cb_survey_is_target(survey, pid))
        g_hash_table_add(survey->inodes, (gpointer)code->inode);
}

void cb_survey_forget(CbSurvey *survey)
{
    survey->until_us = 0;
}
