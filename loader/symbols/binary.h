/* What an ELF file says about its probes. The file may have been written by anyone. */
#pragma once

#include <cali-bpf/abi.h>
#include <glib.h>

/* The cure for a program with no marks. */
#define CB_HOW_TO_ANNOTATE                                                                         \
    "mark it with <caliper/cali.h> and build it with `pkg-config --cflags --libs cali-usdt`, "     \
    "without CALI_DISABLE"

typedef struct {
    char *provider, *name, *arguments;
    uint64_t address, semaphore; /* as linked; the semaphore is 0 if there is none */
} CbProbe;

/* Offsets in the file, each checked to be what it should be. */
typedef struct {
    uint64_t drain, select, direct, mute; /* the sites of cali:drain and so on */
    uint64_t spare_select;                /* 0 if there is none */
    uint64_t process;                     /* the cali_abi_process, and so the semaphores */
} CbMarkSites;

typedef struct {
    GPtrArray *probes; /* CbProbe, of every provider */
    char *build_id;    /* NULL if it has none */
    gboolean annotated;
    char *problem;     /* not NULL: it is annotated, but must not be probed; "it ..." */
    CbMarkSites sites; /* if it is annotated and has no problem */
    uint32_t features; /* likewise; as in cali_abi_process.flags */
} CbBinary;

/* NULL if the file is not 64-bit ELF. Reads only the headers and notes, and at most 16 MB of those.
 */
CbBinary *cb_binary_read(int fd);
void cb_binary_free(CbBinary *binary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbBinary, cb_binary_free)

static inline uint64_t cb_semaphore_offset(const CbMarkSites *sites, int semaphore)
{
    return sites->process + sizeof(uint16_t) * (unsigned)semaphore;
}
