/*
 * The profiling that CALI_CONFIG and the other settings ask for, which is written at exit.
 * <caliper/cali.h> includes this. None of it is for signal handlers.
 */
#ifndef CALI_CALI_CONFIG_H
#define CALI_CALI_CONFIG_H

#include "caliper-config.h"

static inline const char *cali_caliper_version(void)
{
    return CALIPER_VERSION;
}

typedef enum {
    CALI_FLUSH_CLEAR_BUFFERS = 1 /* and then start again from nothing */
} cali_flush_opt;

// clang-format off
#include "../cali-bpf/api_begin.h"

/* A setting such as CALI_CONFIG. The environment and files override a preset, but not a set. Both
 * must come before the first mark or cali_init; a later one is refused, on stderr. */
CALI_API_(void, cali_config_preset(const char *key, const char *value), )
CALI_API_(void, cali_config_set(const char *key, const char *value), )
/* With 0, the environment's settings are ignored. The same goes for when it must come. */
CALI_API_(void, cali_config_allow_read_env(int allow), )

/* Acts on the settings, once. The first mark does so too. */
CALI_API_(void, cali_init(void), )
CALI_API_(int, cali_is_initialized(void), 0)

/* Writes what the settings ask for, now. `options` are cali_flush_opt. */
CALI_API_(void, cali_flush(int options), )

#include "../cali-bpf/api_end.h"
// clang-format on

#endif
