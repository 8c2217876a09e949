/*
 * Caliper's other interfaces, so that its users' programs build unchanged. They are part of the
 * annotation library, and rest on one of three things:
 *
 * - The marks. attribute_calls.c (a function for each type of value) and events.c (async events,
 *   tracked memory) make marks, snapshot.c reads the thread's own stack and values, and metadata.c
 * describes attributes.
 * - The in-process collector, which is loaded at the first need (usdt/collector.h). manager.h is
 *   ConfigManager, channels.c has the channel calls, and region_profile.c reads the regions' times
 * back.
 * - Nothing: the named timers (timers.h) read clocks themselves, and no recording has them.
 *
 * caliper_mod.f90 binds these for Fortran. CMakeLists.txt installs a prefix in the shape of
 * Caliper's, for builds that look for one.
 */
#pragma once

#include "usdt/state.h"

#include <caliper/cali.h>

#define ESCAPED_SIZE(length) (4 * (length) + 4)

/* Makes the program's text safe for a terminal, without GLib. Controls, and bytes that are not
 * UTF-8, become \xNN. What does not fit becomes "...". Gives `out`, which has at least
 * ESCAPED_SIZE(0) bytes. */
__attribute__((visibility("hidden"))) const char *cali_usdt_escape(const char *text, char *out,
                                                                   size_t size);
