#include "tools/collector/adapters.h"

#include "tools/collector/collector.h"
#include "tools/session/session.h"

#include <dlfcn.h>

static CbAdapters wanted, wanted_quietly;

void cb_adapters_want(CbAdapters adapters, CbAdapters quiet)
{
    __atomic_or_fetch(&wanted_quietly, quiet, __ATOMIC_RELAXED);
    __atomic_or_fetch(&wanted, adapters, __ATOMIC_RELAXED);
}

static void load(CbAdapters adapters, bool quietly)
{
    Dl_info collector;
    if (!adapters || !dladdr(&wanted, &collector))
        return;
    CB_SHIELDED;
    g_autofree char *names = cb_adapters_list(adapters);
    g_autofree char *home = g_path_get_dirname(collector.dli_fname);
    g_autofree char *file = g_build_filename(home, ADAPTERS_FILE, NULL);
    /* One that is preloaded, from wherever, answers to its soname. */
    const int flags = RTLD_NOW | RTLD_GLOBAL;
    void *library = dlopen(ADAPTERS_FILE, flags | RTLD_NOLOAD);
    if (!library)
        library = dlopen(file, flags);
    adapters_entry *request = library ? dlsym(library, ADAPTERS_ENTRY) : NULL;
    if (request)
        request(names, quietly);
    else if (!quietly)
        cb_say("the profile will lack %s: %s; install that file beside the collector", names,
               dlerror());
}

void cb_adapters_load_wanted(void)
{
    load(__atomic_exchange_n(&wanted, 0, __ATOMIC_RELAXED), false);
    load(__atomic_exchange_n(&wanted_quietly, 0, __ATOMIC_RELAXED), true);
}
