#pragma once

#include "tools/recipes/settings.h"
#include "tools/session/adapters.h"
#include "tools/session/output/file_names.h"

/* Whether an MPI job has one of these for all its ranks. Not if the name is to tell them apart. */
static inline gboolean cb_config_records_for_job(const CbConfig *config)
{
    return config->records && config->across_ranks && !config->trace &&
           !(config->output && cb_name_is_per_process(config->output));
}

static inline gboolean cb_config_report_is_for_job(const CbConfigReport *report)
{
    return report->across_ranks && !cb_name_is_per_process(report->output);
}
