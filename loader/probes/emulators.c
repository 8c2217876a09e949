#include "loader/probes/emulators.h"

#include <fnmatch.h>
#include <string.h>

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
