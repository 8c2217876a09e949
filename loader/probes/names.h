/* Puts together the names that the kernel sends in parts, one for each of a probe's arguments. */
#pragma once

#include "loader/probes/plan.h"

typedef struct CbProbeNames CbProbeNames;

CbProbeNames *cb_probe_names_new(const CbProbeRequest *request, CbDefineFunc define, void *data);
void cb_probe_names_free(CbProbeNames *names);

/* A CB_EVENT_NAME_TEXT or CB_EVENT_NAME_NUMBER. */
void cb_probe_names_take(CbProbeNames *names, const struct cb_event *event);
