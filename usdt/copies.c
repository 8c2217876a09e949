/*
 * A program and each of its plug-ins may hold a copy of the library. All use the state of one, the
 * owner: the main program's, or else the first to start. An owner in a plug-in is kept loaded while
 * others use it, and is listed in a registry that copies in any linker namespace can find. When it
 * is unloaded it leaves its threads' records and its names there, and the next owner goes on with
 * them. They cannot be freed: a destructor cannot tell an exit, during which threads still mark.
 */
#include "usdt/collector.h"
#include "usdt/linker.h"

#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

struct registry {
    struct process *owner;
    /* Of the last owner that was unloaded: */
    uintptr_t address;
    pid_t pid;
    void *page;
    struct process state;
    struct name *attributes[MAX_ATTRIBUTES];
};

static struct registry *registry; /* if we are an owner that can be unloaded */
static void *owner_handle;

/* ---- Finding the copies ---- */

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

static struct process *copy_in(const struct dl_phdr_info *module)
{
    struct process *copy = NULL;
    for (int i = 0; i < module->dlpi_phnum && !copy; i++) {
        const Elf64_Phdr *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_NOTE)
            copy = process_in_notes((const char *)(module->dlpi_addr + segment->p_vaddr),
                                    segment->p_memsz);
    }
    return copy;
}

static int take_first(struct dl_phdr_info *module, size_t size, void *first)
{
    (void)size;
    *(struct dl_phdr_info *)first = (struct dl_phdr_info){.dlpi_addr = module->dlpi_addr,
                                                          .dlpi_phdr = module->dlpi_phdr,
                                                          .dlpi_phnum = module->dlpi_phnum};
    return 1;
}

/* dl_iterate_phdr shows only the caller's namespace, but a static program has no PT_PHDR. */
static struct dl_phdr_info main_program(void)
{
    struct dl_phdr_info program = {.dlpi_phdr = (const Elf64_Phdr *)getauxval(AT_PHDR),
                                   .dlpi_phnum = (Elf64_Half)getauxval(AT_PHNUM)};
    for (int i = 0; i < program.dlpi_phnum; i++)
        if (program.dlpi_phdr[i].p_type == PT_PHDR) {
            program.dlpi_addr = (uintptr_t)program.dlpi_phdr - program.dlpi_phdr[i].p_vaddr;
            return program;
        }
    dl_iterate_phdr(take_first, &program);
    return program;
}

struct place {
    uintptr_t address;
    long offset;
    const char *file;
};

static int find_place(struct dl_phdr_info *module, size_t size, void *data)
{
    struct place *place = data;
    (void)size;
    place->file = module->dlpi_name;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &module->dlpi_phdr[i];
        const uintptr_t within = place->address - module->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && within < segment->p_filesz)
            place->offset = (long)(segment->p_offset + within);
    }
    return place->offset >= 0;
}

long cali_usdt_locate(uintptr_t address, const char **file)
{
    struct place place = {address, -1, ""};
    dl_iterate_phdr(find_place, &place);
    *file = place.file;
    return place.offset;
}

/* A copy that does not defer takes the first in this list for the owner, whoever has started. */
static int find_unregistered(struct dl_phdr_info *module, size_t size, void *owner)
{
    struct process *copy = copy_in(module);
    (void)size;
    if (copy && (copy->started || !(copy->abi.flags & CALI_ABI_FEATURE_DEFERS)))
        *(struct process **)owner = copy;
    return *(struct process **)owner != NULL;
}

/* ---- The registry ---- */

/* Its address is kept as the directory of a message catalogue, in the main program's C library.
 * Nothing else there holds a value for the whole process, unseen, and gives it back by name. */
static struct registry *find_registry(void)
{
    static const char domain[] = "cali-usdt-1";
    __typeof__(dlmopen) *open_in = LINKER(dlmopen);
    void *program = open_in ? open_in(LM_ID_BASE, NULL, RTLD_LAZY) : NULL;
    char *(*bind)(const char *, const char *) =
        program ? LINKER(dlsym)(program, "bindtextdomain") : NULL;
    const char *known = bind ? bind(domain, NULL) : NULL;
    if (!bind || (known && strncmp(known, "/0x", 3) == 0))
        return known ? (struct registry *)strtoull(known + 1, NULL, 16) : NULL;

    struct registry *fresh =
        mmap(NULL, sizeof *fresh, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char text[32];
    snprintf(text, sizeof text, "/%#" PRIxPTR, (uintptr_t)fresh);
    return fresh != MAP_FAILED && bind(domain, text) ? fresh : NULL;
}

/* The names that stand for limits lie in the owner itself. */
static void relocate(uint64_t *name)
{
    if (*name - registry->address < sizeof(struct process))
        *name += (uintptr_t)&cali_usdt_process - registry->address;
}

static void relocate_values(struct cali_abi_values *values)
{
    for (uint32_t i = 0; i < values->count; i++)
        if ((CALI_ABI_WORD_LEVEL(values->entries[i].word) & CALI_ABI_VALUE_FORM) ==
            CALI_ABI_VALUE_STRING)
            relocate(&values->entries[i].stamp);
}

static void inherit_thread(struct process *process, struct thread *thread)
{
    thread->process = process;
    thread->abi.head.semaphores = (uint64_t)process->abi.semaphores;
    thread->abi.head.mask = process->mask;
    thread->unrecorded = UINT64_MAX;
    memset(thread->recent_names, 0, sizeof thread->recent_names);
    for (uint64_t level = 0; level <= CALI_ABI_MAX_DEPTH && thread->abi.stack[level].name; level++)
        relocate(&thread->abi.stack[level].name);
    for (uint32_t i = 0; i < DEEP_NAMES; i++)
        relocate(&thread->deep_names[i]);
    for (uint32_t i = 0; i < tail_of(thread)->n_upper; i++)
        relocate(&tail_of(thread)->upper[i].name);
    relocate_values(&thread->abi.values);
    cali_usdt_forget_fibers(thread);
}

static void inherit(struct process *process)
{
    const struct process *last = &registry->state;
    process->inherited = true;
    process->n_records = last->n_records;
    process->abi.values = last->abi.values;
    relocate_values(&process->abi.values);
    process->dropped_values = last->dropped_values;
    process->n_attributes = last->n_attributes;
    memcpy(process->attributes, registry->attributes, sizeof registry->attributes);
    process->name_budget_used = last->name_budget_used;
    process->segment = last->segment;
    memcpy(process->names, last->names, sizeof process->names);
    if (registry->pid == getpid()) /* else they may be the parent's */
        process->abi.threads = last->abi.threads;
    EACH_THREAD (thread, process)
        inherit_thread(process, thread);
}

/* ---- Joining and leaving ---- */

struct process *cali_usdt_join_copies(void)
{
    const struct dl_phdr_info program = main_program();
    struct process *owner = copy_in(&program);
    if (owner)
        return owner;

    struct registry *found = find_registry();
    if (!found || !(owner = found->owner))
        dl_iterate_phdr(find_unregistered, &owner);
    /* The collector keeps the owner loaded for good, so that had better not be a plug-in. */
    if (found && !owner && cali_usdt_wants_collector()) {
        cali_usdt_load_shared_copy();
        owner = found->owner;
    }
    if (owner && owner != &cali_usdt_process) {
        owner_handle = cali_usdt_hold_module(owner, 0);
        return owner;
    }
    if ((registry = found)) {
        registry->owner = &cali_usdt_process;
        cali_usdt_process.may_be_unloaded = true;
        if (registry->address)
            inherit(&cali_usdt_process);
        registry->pid = getpid();
    }
    return &cali_usdt_process;
}

void cali_usdt_leave_page(void *page)
{
    if (registry && registry->page)
        munmap(registry->page, 1);
    if (registry)
        registry->page = page;
}

void cali_usdt_leave_copies(void)
{
    __typeof__(dlclose) *release = owner_handle ? LINKER(dlclose) : NULL;
    if (release)
        release(owner_handle);
    if (!registry)
        return;
    registry->owner = NULL;
    registry->address = (uintptr_t)&cali_usdt_process;
    registry->state = cali_usdt_process;
    memcpy(registry->attributes, cali_usdt_process.attributes, sizeof registry->attributes);
}
