/* libcali-adapters.so: loads each adapter that is asked for, once the process has its library. */
#include "usdt/adapters/adapters.h"
#include "usdt/adapters/hooks.h"
#include "usdt/handshake.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static struct adapter {
    const char *name, *symbol;
    bool is_requested, makes_regions, is_claimed;
    const struct adapter_entry *entry;
} adapters[N_ADAPTERS] = {
#define ADAPTER(NAME, SYMBOL) {.name = #NAME, .symbol = (SYMBOL)},
#include "usdt/adapters/adapters.def"
#undef ADAPTER
};

static char folder[PATH_MAX]; /* found at the start, since our own path may be relative */
static bool has_requests;

static struct request {
    struct request *next;
    char words[];
} * requests;

static void pass_on_requests(const struct adapter *adapter)
{
    const struct adapter_entry *entry = __atomic_load_n(&adapter->entry, __ATOMIC_SEQ_CST);
    if (!entry)
        return;
    __atomic_store_n(entry->is_quiet, !__atomic_load_n(&adapter->makes_regions, __ATOMIC_SEQ_CST),
                     __ATOMIC_RELAXED);
    for (const struct request *request = __atomic_load_n(&requests, __ATOMIC_SEQ_CST); request;
         request = request->next)
        entry->take_wishes(request->words);
}

static void *open_beside(const char *file)
{
    char path[PATH_MAX + NAME_MAX + 1];
    snprintf(path, sizeof path, "%s/%s", folder, file);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        dprintf(STDERR_FILENO, "cali-bpf: the program runs on without %s: %s\n", file, dlerror());
    return library;
}

static void load(struct adapter *adapter)
{
    char file[NAME_MAX];
    if (__atomic_exchange_n(&adapter->is_claimed, true, __ATOMIC_RELAXED))
        return;
    snprintf(file, sizeof file, "libcali-%s.so", adapter->name);
    void *library = open_beside(file);
    if (!library)
        return;
    __atomic_store_n(&adapter->entry, dlsym(library, ADAPTER_ENTRY), __ATOMIC_SEQ_CST);
    pass_on_requests(adapter);
}

/* For an adapter that is loaded later. */
static void keep_request(const char *names)
{
    struct request *request = __atomic_load_n(&requests, __ATOMIC_SEQ_CST);
    while (request && strcmp(request->words, names) != 0)
        request = request->next;
    if (request || !(request = malloc(sizeof *request + strlen(names) + 1)))
        return;
    memcpy(request->words, names, strlen(names) + 1);
    request->next = __atomic_load_n(&requests, __ATOMIC_SEQ_CST);
    while (!__atomic_compare_exchange_n(&requests, &request->next, request, true, __ATOMIC_SEQ_CST,
                                        __ATOMIC_SEQ_CST))
        ;
}

EXPORTED adapters_entry cali_adapters_request;

void cali_adapters_request(const char *names, bool quietly)
{
    const int saved_errno = errno;
    __atomic_store_n(&has_requests, true, __ATOMIC_RELAXED);
    if (strchr(names, ','))
        keep_request(names);
    for (struct adapter *adapter = adapters; adapter < adapters + N_ADAPTERS; adapter++) {
        if (!adapters_list_has(names, adapter->name) && !adapters_list_has(names, "all"))
            continue;
        if (!quietly)
            __atomic_store_n(&adapter->makes_regions, true, __ATOMIC_SEQ_CST);
        if (!__atomic_exchange_n(&adapter->is_requested, true, __ATOMIC_RELAXED) &&
            cali_modules_find(adapter->symbol))
            load(adapter);
        pass_on_requests(adapter);
    }
    errno = saved_errno;
}

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)
EXPORTED void __gmon_start__(void);
EXPORTED const char *__asan_default_options(void);

/*
 * The start-up code of every module calls this function of gprof's, if there is one, after the
 * module is relocated and before its constructors. So we hear of each dlopen without wrapping it. A
 * wrapper would become its caller, whose RUNPATH and $ORIGIN say where the file is searched for.
 */
void __gmon_start__(void)
{
    struct module module;
    if (!__atomic_load_n(&has_requests, __ATOMIC_RELAXED) ||
        !cali_module_at(__builtin_return_address(0), &module))
        return;
    const int saved_errno = errno;
    for (struct adapter *adapter = adapters; adapter < adapters + N_ADAPTERS; adapter++) {
        const struct adapter_entry *entry = __atomic_load_n(&adapter->entry, __ATOMIC_ACQUIRE);
        if (entry)
            entry->add_module(&module);
        else if (__atomic_load_n(&adapter->is_requested, __ATOMIC_RELAXED) &&
                 cali_module_find(&module, adapter->symbol))
            load(adapter);
    }
    errno = saved_errno;
}

/* GCC's AddressSanitizer ends a program that has anything preloaded, for fear of another malloc. */
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)

__attribute__((constructor)) static void on_load(void)
{
    const int saved_errno = errno;
    Dl_info self;
    if (dladdr(folder, &self) && realpath(self.dli_fname, folder))
        *strrchr(folder, '/') = '\0';
    const char *preloaded = secure_getenv("LD_PRELOAD"), *names = secure_getenv(ADAPTERS_VARIABLE);
    if (preloaded && strstr(preloaded, ADAPTERS_FILE))
        cali_adapters_request(names ? names : "all", false);
    if (secure_getenv(EVERY_PROGRAM_VARIABLE))
        open_beside(SHARED_FILE);
    errno = saved_errno;
}
