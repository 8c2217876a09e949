/*
 * An adapter turns the calls of a library, such as MPI, into regions. It is a shared object beside
 * the collector, and a plain user of the annotation library: so either collector records it, and
 * while neither does, it is dormant and costs what any marks do.
 *
 * Adapters are not preloaded themselves. Every shell and launcher of a job would then join the
 * recording, and a program that asks whether it has MPI would be told yes. What `--with` and
 * `cali-bpf env` preload, and what the collector opens for a recipe, is libcali-adapters.so
 * (load.c). It has no marks and wraps nothing. It loads an adapter only into a process that has the
 * library in question, now or after a dlopen. The adapter then redirects that library's functions
 * to its wrappers (hooks.h), which works alike before main and long after.
 *
 * A new adapter is a folder here and a line in adapters.def. Its constructor may run within the
 * collector's start, so it must leave marks, names and attributes to its first call.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

#define ADAPTERS_FILE "libcali-adapters.so"
/* The names of those that a preloaded ADAPTERS_FILE is to load, with commas between. A launcher may
 * pass on LD_PRELOAD alone, so without it they are all. */
#define ADAPTERS_VARIABLE "CALI_BPF_WITH"

/* If this is set, it also loads the annotation library, which brings the in-process collector into
 * a program that has no marks. */
#define EVERY_PROGRAM_VARIABLE "CALI_BPF_EVERY_PROGRAM"

/* Of ADAPTERS_FILE: asks for more adapters, by such a list. See hooks.h for what is quiet. */
#define ADAPTERS_ENTRY "cali_adapters_request"
typedef void adapters_entry(const char *names, bool quietly);

/* Such a list may also have words that ask an adapter for more than its usual regions. The name of
 * one of MPI's other functions (mpi/queries.def) is such a word, and so are these. */
#define MPI_WISH_ALL "MPI_*"
#define MPI_WISH_WITHOUT "-" /* before a name */
#define MPI_WISH_MESSAGES "mpi.messages"
#define MPI_WISH_GAPS "mpi.gaps"
#define OPENMP_WISH_IDS "openmp.ids"

static inline bool adapters_list_has(const char *names, const char *name)
{
    for (const char *at = names; *at; at += strspn(at, ",")) {
        const size_t length = strcspn(at, ",");
        if (length == strlen(name) && memcmp(at, name, length) == 0)
            return true;
        at += length;
    }
    return false;
}

enum adapter_index {
#define ADAPTER(name, symbol) ADAPTER_##name,
#include "usdt/adapters/adapters.def"
#undef ADAPTER
    N_ADAPTERS
};
