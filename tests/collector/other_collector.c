/* The real collector with a table of another size: that of an older or a newer release. Entries
 * past the size are not there, so a call through one faults. */
#include "usdt/collector.h"

#include <dlfcn.h>
#include <stdlib.h>

collector_entry cali_collector_open_1;

const struct collector *cali_collector_open_1(struct process *process)
{
    static struct {
        struct collector known;
        void (*later[8])(void);
    } table;
    const char *path = getenv("REAL_COLLECTOR"), *bytes = getenv("TABLE_SIZE");
    void *real = path && bytes ? dlopen(path, RTLD_NOW) : NULL;
    collector_entry *entry = real ? dlsym(real, COLLECTOR_ENTRY) : NULL;
    if (!entry)
        abort();
    const size_t size = strtoul(bytes, NULL, 10);
    memcpy(&table, entry(process), size && size < sizeof table.known ? size : sizeof table.known);
    if (process->collector_size != sizeof table.known)
        abort();
    process->collector_size = (uint32_t)size;
    return &table.known;
}
