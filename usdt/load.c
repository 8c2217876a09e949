/* Finding and loading the in-process collector. */
#include "usdt/collector.h"
#include "usdt/linker.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define TOO_OLD COLLECTOR_FILE " is too old for this program; install a newer cali-bpf"

struct linker {
    void *(*open)(const char *file, int flags);
    void *(*open_in)(Lmid_t namespace, const char *file, int flags); /* NULL if there are none */
    int (*address)(const void *address, Dl_info *module);
    char *(*error)(void);
};

extern const char cali_usdt_home[] __attribute__((visibility("hidden"))); /* home.c */

/* dlinfo, of the module at that address. */
static bool describe_module(const void *address, int request, void *answer)
{
    __typeof__(dladdr1) *locate = LINKER(dladdr1);
    __typeof__(dlinfo) *describe = LINKER(dlinfo);
    Dl_info symbol;
    void *module;
    return locate && describe && locate(address, &symbol, &module, RTLD_DL_LINKMAP) &&
           describe(module, request, answer) == 0;
}

static Lmid_t namespace_of(const void *address)
{
    Lmid_t namespace = LM_ID_BASE;
    describe_module(address, RTLD_DI_LMID, &namespace);
    return namespace;
}

static bool find_in(char *path, const char *directory, size_t length, const char *below)
{
    return snprintf(path, PATH_MAX, "%.*s%s/" COLLECTOR_FILE, (int)length, directory, below) <
               PATH_MAX &&
           access(path, R_OK) == 0;
}

/* A name without a slash has the dynamic linker search. */
static const char *choose_file(const struct linker *linker, const char *file, char *path)
{
    const char *given = secure_getenv(COLLECTOR_VARIABLE);
    if (given && *given)
        return given;
    if (file && *file)
        return file;
    Dl_info self;
    if (!getauxval(AT_SECURE) && linker->address(cali_usdt_home, &self) &&
        self.dli_fname[0] == '/' &&
        find_in(path, self.dli_fname, (size_t)(strrchr(self.dli_fname, '/') - self.dli_fname), ""))
        return path;
    char origin[PATH_MAX];
    if (CALI_USDT_IS_SHARED && describe_module(cali_usdt_home, RTLD_DI_ORIGIN, origin) &&
        find_in(path, origin, strlen(origin), ""))
        return path;
    if (find_in(path, cali_usdt_home, strlen(cali_usdt_home), ""))
        return path;
    /* The installation has moved, or the program has. */
    for (const char *at = secure_getenv("PATH"); at && *at; at += strcspn(at, ":")) {
        at += strspn(at, ":");
        if (*at == '/' && find_in(path, at, strcspn(at, ":"), "/" CALI_USDT_BIN_TO_LIB))
            return path;
    }
    return COLLECTOR_FILE;
}

char *cali_usdt_own_text(char *text)
{
    return text && namespace_of(cali_usdt_home) != LM_ID_BASE ? strdup(text) : text;
}

/* Sanitizers follow only dlopen. */
static void *open_in(const struct linker *linker, Lmid_t namespace, const char *file, int flags)
{
    return namespace == namespace_of(cali_usdt_home) ? linker->open(file, flags)
                                                     : linker->open_in(namespace, file, flags);
}

static struct linker find_linker(void)
{
    return (struct linker){LINKER(dlopen), LINKER(dlmopen), LINKER(dladdr), LINKER(dlerror)};
}

void *cali_usdt_hold_module(const void *address, int flags)
{
    const struct linker linker = find_linker();
    Dl_info module;
    const char *file;
    if (!linker.open || !linker.address ||
        (cali_usdt_locate((uintptr_t)address, &file) >= 0 && !*file) ||
        !linker.address(address, &module))
        return NULL;
    return open_in(&linker, namespace_of(address), module.dli_fname,
                   RTLD_LAZY | RTLD_NOLOAD | flags);
}

void cali_usdt_load_shared_copy(void)
{
    const struct linker linker = find_linker();
    char collector[PATH_MAX], path[PATH_MAX];
    if (!linker.open || !linker.address)
        return;
    const char *file = choose_file(&linker, NULL, collector);
    const char *slash = strrchr(file, '/');
    if (slash &&
        snprintf(path, sizeof path, "%.*s/" SHARED_FILE, (int)(slash - file), file) < PATH_MAX &&
        access(path, R_OK) == 0)
        open_in(&linker, LM_ID_BASE, path, RTLD_NOW | RTLD_LOCAL);
}

static bool table_reaches(const struct process *process, size_t offset)
{
    /* A collector that gives no size has the table as it was first released. */
    return process->collector_size ? offset < process->collector_size
                                   : offset <= offsetof(struct collector, regions_reset);
}

static const char *load(struct process *process, const char *file)
{
    const struct linker linker = find_linker();
    if (!linker.open || !linker.address || !linker.error)
        return "a statically linked program cannot load libraries; link it without -static, or "
               "record it with BPF";

    char path[PATH_MAX];
    /* Beside the main program, whose C library is the one that runs fork handlers and exit. */
    void *library = open_in(&linker, LM_ID_BASE, choose_file(&linker, file, path),
                            RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    collector_entry *entry = library ? LINKER(dlsym)(library, COLLECTOR_ENTRY) : NULL;
    if (!entry) {
        static char problem[512];
        snprintf(problem, sizeof problem,
                 "%.380s; put cali-bpf's bin in PATH, or set " COLLECTOR_VARIABLE
                 " to that file's path",
                 linker.error());
        return problem;
    }
    cali_usdt_hold_module(process, RTLD_NODELETE); /* the collector goes on reading its state */
    const struct collector *collector = entry(process);
    if (!collector || !table_reaches(process, offsetof(struct collector, flush)))
        return TOO_OLD;
    __atomic_store_n(&process->collector, collector, __ATOMIC_RELEASE);
    return NULL;
}

const struct collector *cali_usdt_collector(struct process *process)
{
    return cali_usdt_collector_at(process, NULL);
}

const struct collector *cali_usdt_collector_at(struct process *process, const char *file)
{
    const int saved_errno = errno;
    const char *problem = __atomic_load_n(&process->collector, __ATOMIC_ACQUIRE) ||
                                  __atomic_load_n(&process->lacks_collector, __ATOMIC_RELAXED)
                              ? NULL
                              : load(process, file);
    if (problem && !__atomic_exchange_n(&process->lacks_collector, true, __ATOMIC_RELAXED))
        dprintf(STDERR_FILENO,
                "cali-bpf: the program runs on without the in-process collector: %s\n", problem);
    errno = saved_errno;
    return __atomic_load_n(&process->collector, __ATOMIC_ACQUIRE);
}

const struct collector *cali_usdt_begin_own_heap(void)
{
    const struct process *process = cali_usdt_find_process();
    const struct collector *collector = __atomic_load_n(&process->collector, __ATOMIC_ACQUIRE);
    if (!collector || !table_reaches(process, offsetof(struct collector, own_heap)))
        return NULL;
    collector->own_heap(1);
    return collector;
}

void cali_usdt_end_own_heap(const struct collector *const *told)
{
    if (*told)
        (*told)->own_heap(-1);
}

const struct collector *cali_usdt_collector_with(size_t offset)
{
    static bool said;
    const struct process *process = cali_usdt_find_process();
    const struct collector *collector = __atomic_load_n(&process->collector, __ATOMIC_ACQUIRE);
    if (!collector || table_reaches(process, offset))
        return collector;
    if (!__atomic_exchange_n(&said, true, __ATOMIC_RELAXED))
        dprintf(STDERR_FILENO, "cali-bpf: some calls have no effect: " TOO_OLD "\n");
    return NULL;
}
