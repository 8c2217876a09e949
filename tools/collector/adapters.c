#include "tools/collector/adapters.h"

#include "tools/collector/collector.h"
#include "tools/collector/heap.h"
#include "tools/recipes/measurements.h"
#include "tools/session/session.h"

#include <dlfcn.h>

static CbAdapters wanted, wanted_quietly;
static GSList *wishes; /* calls add to it, and whoever loads takes it whole */

void cb_adapters_want(CbAdapters adapters, CbAdapters quiet)
{
    __atomic_or_fetch(&wanted_quietly, quiet, __ATOMIC_RELAXED);
    __atomic_or_fetch(&wanted, adapters, __ATOMIC_RELAXED);
}

void cb_adapters_want_for(const CbConfig *config)
{
    cb_adapters_want(config->adapters, 0);
    g_autofree char **more = cb_config_adapter_wishes(config);
    GSList *all = __atomic_exchange_n(&wishes, NULL, __ATOMIC_ACQUIRE);
    for (char **words = more; *words; words++)
        all = g_slist_prepend(all, *words);
    __atomic_store_n(&wishes, all, __ATOMIC_RELEASE);
}

static void load(CbAdapters adapters, const GSList *more, bool quietly)
{
    Dl_info collector;
    if ((!adapters && !more) || !dladdr(&wanted, &collector))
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
    for (; request && more; more = more->next)
        request(more->data, false);
    if (request)
        request(names, quietly);
    else if (!quietly)
        cb_say("the profile will lack %s: %s; install that file beside the collector", names,
               dlerror());
}

void cb_adapters_load_wanted(void)
{
    GSList *more = __atomic_exchange_n(&wishes, NULL, __ATOMIC_ACQUIRE);
    load(__atomic_exchange_n(&wanted, 0, __ATOMIC_RELAXED), more, false);
    g_slist_free_full(more, g_free);
    load(__atomic_exchange_n(&wanted_quietly, 0, __ATOMIC_RELAXED), NULL, true);
    cb_heap_redirect_if_wanted();
}
