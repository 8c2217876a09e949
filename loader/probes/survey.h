/* Which files are mapped by processes that must not get probes: bystanders, and emulators. */
#pragma once

#include "loader/attach/scope.h"
#include "loader/base/target.h"

typedef struct CbSurvey CbSurvey;

CbSurvey *cb_survey_new(const CbScope *scope, gboolean all);
void cb_survey_free(CbSurvey *survey);

/* With `all` even we are one, or the C library could never be probed for everyone. */
gboolean cb_survey_is_target(const CbSurvey *survey, pid_t pid);

/* The inode is as mappings show it. A look at every process lasts for a second, during which the
 * caller tells of each new mapping of code, or else has the survey forget. */
gboolean cb_survey_finds(CbSurvey *survey, uint64_t inode);
void cb_survey_note(CbSurvey *survey, pid_t pid, const CbMapping *code);
void cb_survey_forget(CbSurvey *survey);
