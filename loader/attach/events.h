/* The ring buffer by which the kernel programs send texts, globals and the trace. */
#pragma once

#include "loader/attach/kernel.h"

typedef struct CbEvents CbEvents;

typedef void (*CbEventFunc)(const struct cb_event *event, void *data);

CbEvents *cb_events_new(const CbKernel *kernel, CbEventFunc on_event, void *data, GError **error);
void cb_events_free(CbEvents *events);

/* Readable when the kernel wants us to receive soon. */
int cb_events_fd(const CbEvents *events);

/* Stops after a few milliseconds' worth, since a trace may never let up. Gives whether it got all
 * that can be had: what lies behind an entry that some program is still writing has to wait. */
gboolean cb_events_receive(CbEvents *events);

/* Waits for such entries, and goes on until the ring buffer is empty. For a stopped recording. */
void cb_events_receive_all(CbEvents *events);
