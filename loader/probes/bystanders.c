#include "loader/probes/bystanders.h"

#include <fnmatch.h>
#include <string.h>

#define SCAN_LASTS_US 1000000

static const CbEmulator emulators[] = {
    {"valgrind", "@(memcheck|*grind|massif|dhat|drd|lackey|none|exp-*)-@(amd64|arm64)-linux",
     FALSE},
    {"QEMU", "qemu-x86_64*", TRUE},
    {"QEMU", "qemu-aarch64*", TRUE},
    {"Pin or SDE", "pinbin", FALSE},
    {"Pin or SDE", "libpin*crt.so", FALSE},
    {"DynamoRIO", "libdynamorio.so*", TRUE},
};

const CbEmulator *cb_emulator_of_file(const char *path)
{
    const char *slash = strrchr(path, '/');
    for (size_t i = 0; slash && i < G_N_ELEMENTS(emulators); i++)
        if (fnmatch(emulators[i].glob, slash + 1, FNM_EXTMATCH) == 0)
            return &emulators[i];
    return NULL;
}

const CbEmulator *cb_emulator_of(const CbTarget *target)
{
    const CbEmulator *emulator = NULL;
    for (guint i = 0; target && i < target->mappings->len && !emulator; i++) {
        const CbMapping *code = &g_array_index(target->mappings, CbMapping, i);
        emulator = code->executable ? cb_emulator_of_file(code->path) : NULL;
    }
    return emulator;
}

gboolean cb_is_bystander(const CbBystanders *bystanders, pid_t pid)
{
    return !bystanders->all && !cb_scope_contains(bystanders->scope, pid);
}

static gboolean must_not_be_probed(const CbTarget *target, const void *bystanders)
{
    return cb_is_bystander(bystanders, target->pid) || cb_emulator_of(target);
}

/* Also as data: the kernel puts breakpoints into such a mapping too. */
gboolean cb_bystanders_map(CbBystanders *bystanders, uint64_t inode)
{
    if (g_get_monotonic_time() >= bystanders->until_us) {
        g_hash_table_remove_all(bystanders->inodes);
        cb_add_mapped_inodes(bystanders->inodes, must_not_be_probed, bystanders);
        bystanders->until_us = g_get_monotonic_time() + SCAN_LASTS_US;
    }
    return g_hash_table_contains(bystanders->inodes, (gpointer)inode);
}

void cb_bystanders_note(CbBystanders *bystanders, pid_t pid, const CbMapping *code)
{
    if (cb_emulator_of_file(code->path))
        bystanders->until_us = 0;
    else if (g_get_monotonic_time() < bystanders->until_us && cb_is_bystander(bystanders, pid))
        g_hash_table_add(bystanders->inodes, (gpointer)code->inode);
}
