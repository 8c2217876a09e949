/* Starting the library, and finding the copy of it whose state the whole process uses. */
#include "usdt/collector.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* A program that cannot load libraries has no second copy, and must not be made to link this. */
#pragma weak dlsym

#define DEFAULT_MAX_NAMES 262144

static struct name *attributes[MAX_ATTRIBUTES];

/* bpftrace and bcc look for semaphores only in a section of this name. */
__attribute__((section(".probes"))) struct process cali_usdt_process = {
    .abi.magic = CALI_ABI_MAGIC,
    .abi.mute_token = CALI_ABI_NO_TOKEN,
    .this_thread = cali_usdt_this_thread,
    .probe_drain = cali_usdt_probe_drain,
    .probe_begin = cali_usdt_probe_begin,
    .probe_end = cali_usdt_probe_end,
    .mask = USUAL_MASK,
    .attributes = attributes,
    .max_names = DEFAULT_MAX_NAMES,
    .too_deep.abi.kind = CALI_ABI_TOO_DEEP,
    .too_many_names.abi.kind = CALI_ABI_TOO_MANY_NAMES,
};

struct copy {
    struct process *process;
    const char *file;
};

/* Notes are padded to 4 bytes. Those aligned to 8 need no more, and mold mixes both in a segment.
 */
static struct process *process_in_notes(const char *at, size_t size)
{
    const size_t round = 3;
    for (size_t used = 0; used + sizeof(Elf64_Nhdr) <= size;) {
        const Elf64_Nhdr *header = (const Elf64_Nhdr *)(at + used);
        const size_t body = (used + sizeof *header + header->n_namesz + round) & ~round;
        const struct cali_abi_note *note = (const struct cali_abi_note *)(at + body);

        used = (body + header->n_descsz + round) & ~round;
        if (used <= size && header->n_type == CALI_ABI_NOTE_TYPE &&
            header->n_namesz == sizeof CALI_ABI_NOTE_OWNER &&
            memcmp(header + 1, CALI_ABI_NOTE_OWNER, sizeof CALI_ABI_NOTE_OWNER) == 0 &&
            note->version == CALI_ABI_VERSION)
            return (struct process *)((intptr_t)&note->process_offset + note->process_offset);
    }
    return NULL;
}

static int look_in_module(struct dl_phdr_info *module, size_t size, void *result)
{
    struct copy *copy = result;
    (void)size;
    for (int i = 0; i < module->dlpi_phnum && !copy->process; i++) {
        const Elf64_Phdr *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_NOTE)
            copy->process = process_in_notes((const char *)(module->dlpi_addr + segment->p_vaddr),
                                             segment->p_memsz);
    }
    copy->file = module->dlpi_name;
    return copy->process != NULL;
}

static void after_fork(void)
{
    cali_usdt_process.trial_used = 0;
    /* The thread that was changing the values has not come along. */
    cali_usdt_process.values_editor = NULL;
    cali_usdt_process.abi.values.version += cali_usdt_process.abi.values.version & 1;
    cali_usdt_threads_after_fork();
}

static void start(struct process *process)
{
    if (__atomic_exchange_n(&process->started, true, __ATOMIC_RELAXED))
        return;
    const char *max_names = secure_getenv("CALI_BPF_MAX_NAMES");
    const uint64_t limit = max_names ? strtoull(max_names, NULL, 10) : 0;
    if (limit)
        process->max_names = limit;
    pthread_atfork(NULL, NULL, after_fork);
    cali_usdt_start_trial(process);
    cali_usdt_heed_environment(process);
}

/* Through dlsym, since the mere name dlopen draws a warning in a static link. */
static void keep_loaded(const char *file)
{
    void *(*open_library)(const char *, int) = dlsym ? dlsym(RTLD_DEFAULT, "dlopen") : NULL;
    if (open_library)
        open_library(file, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

struct process *cali_usdt_find_process(void)
{
    static struct process *found;
    struct process *process = __atomic_load_n(&found, __ATOMIC_ACQUIRE);
    if (process)
        return process;

    const int saved_errno = errno;
    struct copy first = {0};
    dl_iterate_phdr(look_in_module, &first);
    process = first.process ? first.process : &cali_usdt_process;
    if (process == &cali_usdt_process)
        start(process);
    else if (first.file[0]) /* from now on it has to outlive us */
        keep_loaded(first.file);
    __atomic_store_n(&found, process, __ATOMIC_RELEASE);
    errno = saved_errno;
    return process;
}

/* A mark in an earlier constructor gets there by itself. One in a signal handler never has to. */
__attribute__((constructor(101))) static void on_load(void)
{
    cali_usdt_find_process();
}
