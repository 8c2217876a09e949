/*
 * Channels: each is a recording of the process by itself, with settings of its own, such as
 * CALI_SERVICES_ENABLE. Channel 0 is the one that the environment and cali_config_set ask for.
 * <caliper/cali.h> includes this. They need the in-process collector, and none of it is for signal
 * handlers. What goes wrong is said on stderr.
 */
#ifndef CALI_CALI_CHANNELS_H
#define CALI_CALI_CHANNELS_H

#include "../cali-bpf/classes.h"
#include "common/cali_variant.h"

typedef struct _cali_configset_t *cali_configset_t;

typedef enum {
    CALI_CHANNEL_LEAVE_INACTIVE = 1,
    CALI_CHANNEL_ALLOW_READ_ENV = 2 /* the environment gives the settings that it lacks */
} cali_channel_opt;

// clang-format off
#include "../cali-bpf/api_begin.h"

/* The list of keys and values may be NULL, and ends with a NULL key. All are copied. */
CALI_API_(cali_configset_t, cali_create_configset(const char *settings[][2]), NULL)
CALI_API_(void, cali_configset_set(cali_configset_t settings, const char *key, const char *value), )
CALI_API_(void, cali_delete_configset(cali_configset_t settings), )

/* `flags` are cali_channel_opt. Gives CALI_INV_ID if the settings are wrong. A channel is flushed
 * at exit, unless it has been deleted or CALI_CHANNEL_FLUSH_ON_EXIT is false. */
CALI_API_(cali_id_t, cali_create_channel(const char *name, int flags, cali_configset_t settings), CALI_INV_ID)
CALI_API_(void, cali_delete_channel(cali_id_t channel), )

CALI_API_(void, cali_activate_channel(cali_id_t channel), )
CALI_API_(void, cali_deactivate_channel(cali_id_t channel), )
CALI_API_(int, cali_channel_is_active(cali_id_t channel), 0)
/* `options` are cali_flush_opt. */
CALI_API_(void, cali_channel_flush(cali_id_t channel, int options), )

/* As cali_push_snapshot, if the channel is active; the program's other channels do not see it. */
CALI_API_(void, cali_channel_push_snapshot(cali_id_t channel, int scope, int count, const cali_id_t ids[], const cali_variant_t values[]), )

/* ---- What the C++ classes are made of ---- */

/* NULL if there is no such channel. It lasts for good. */
CALI_API_(const char *, cali_bpf_channel_name(cali_id_t channel), NULL)
/* The first channel from this id on, or CALI_INV_ID. */
CALI_API_(cali_id_t, cali_bpf_channel_from(cali_id_t id), CALI_INV_ID)
CALI_API_(void, cali_bpf_channel_settings(cali_id_t channel, void (*visit)(const char *key, const char *value, void *data), void *data), )
/* A global of this channel alone. It must come before the channel is first active. */
CALI_API_(void, cali_bpf_channel_add_metadata(cali_id_t channel, const char *key, const char *value), )
/* Starts again from nothing, and writes nothing. */
CALI_API_(void, cali_bpf_channel_clear(cali_id_t channel), )
/* Runs CalQL on the records that a flush would give, and passes on the result. */
CALI_API_(void, cali_bpf_channel_report(cali_id_t channel, const char *query, void (*sink)(const char *bytes, size_t size, void *data), void *data), )
/* From now on MPI_Finalize does not flush it. */
CALI_API_(void, cali_bpf_channel_make_collective(cali_id_t channel), )
/* `communicator` points to an MPI_Comm, or is NULL for this rank alone. With a sink, that gets the
 * results on rank 0, in place of the channel's output. Gives false, and does nothing, if it has
 * no output that is reduced over ranks. */
CALI_API_(bool, cali_bpf_channel_flush_collectively(cali_id_t channel, const void *communicator, void (*sink)(const char *bytes, size_t size, void *data), void *data), false)

#include "../cali-bpf/api_end.h"
// clang-format on

#ifdef __cplusplus
#include "cali_config.h"

extern "C++" {

#include <iostream>
#include <map>
#include <memory>
#include <string>

namespace cali
{

typedef std::map<std::string, std::string> config_map_t;

CALI_CLASS_ inline cali_id_t create_channel(const char *name, int flags, const config_map_t &config)
{
    const std::unique_ptr<_cali_configset_t, void (*)(cali_configset_t)> settings(
        cali_create_configset(nullptr), cali_delete_configset);
    for (const auto &setting : config)
        cali_configset_set(settings.get(), setting.first.c_str(), setting.second.c_str());
    return cali_create_channel(name, flags, settings.get());
}

namespace detail
{

/* A sink for the calls above. A stream may throw, which must not pass through those. */
inline void append_to_string(const char *bytes, size_t size, void *text)
{
    static_cast<std::string *>(text)->append(bytes, size);
}

} // namespace detail

/* `options` are cali_flush_opt. */
CALI_CLASS_ inline void write_report_for_query(cali_id_t channel, const char *query, int options,
                                               std::ostream &out)
{
    std::string text;
    cali_bpf_channel_report(channel, query, detail::append_to_string, &text);
    if (options & CALI_FLUSH_CLEAR_BUFFERS)
        cali_bpf_channel_clear(channel);
    out.write(text.data(), std::streamsize(text.size())).flush();
}

} // namespace cali
} /* extern "C++" */
#endif

#endif
