/*
 * Redirects a library's functions to an adapter's wrappers, in a process that is already linked.
 *
 * Each module's GOT entries and function pointers that the dynamic linker has bound to the function
 * are rewritten. So is the function's entry in its library's table of dynamic symbols, in memory,
 * which takes care of lazy binding and of dlsym. A module that is bound to another copy of the
 * library is left alone. Calls that never pass the dynamic linker, as within a program that has the
 * library linked in statically, cannot be redirected.
 */
#pragma once

#include "usdt/modules.h"

struct hook {
    const char *name;
    void *wrapper;
    /* For the wrapper to call: the first definition, which may be another tool's wrapper. It is set
     * before the wrapper can be reached, and stays NULL if there is no such function. */
    void *next;
    bool is_filtered;  /* only for the modules that the filter accepts, and so never for dlsym */
    bool is_off;       /* until it is cleared, and cali_hooks_refresh is called */
    bool is_published; /* private: the symbol has been rewritten */
};

typedef bool hook_filter(const struct module *module, const struct hook *hook);

/* For now and for modules that are loaded later. Call it once, from the adapter's constructor,
 * during which no other thread is loading anything. `filter` may be NULL if no hook is filtered.
 * The collector, which is told of no modules, calls it for each of its sets of hooks. */
void cali_hooks_install(struct hook *hooks, size_t n_hooks, hook_filter *filter);

void cali_hooks_refresh(void);

/* An adapter may define this, to read the words of each request (adapters.h), perhaps repeatedly.
 */
void cali_adapter_take_wishes(const char *words) __attribute__((visibility("hidden")));

/* It was loaded for its other work, as MPI's is for the reduction, and must make no regions. */
extern bool cali_adapter_is_quiet __attribute__((visibility("hidden")));

/* What every adapter exports, for load.c. */
#define ADAPTER_ENTRY "cali_adapter"
struct adapter_entry {
    void (*add_module)(const struct module *module); /* relocated, but yet to run constructors */
    bool *is_quiet;
    void (*take_wishes)(const char *words);
};
