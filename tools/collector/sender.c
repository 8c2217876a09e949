#include "tools/collector/sender.h"

#include "loader/tables/outside_fold.h"

#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MEMO_BITS 12
#define HASH_FACTOR 0x9e3779b97f4a7c15ULL
#define PATIENCE_US 5000000

/* The names that were sent last, two to a bucket. A collision only sends one again. */
static uint32_t memo_epoch;
static uint64_t memo[1 << MEMO_BITS][2];

gboolean cb_send(CbArena *arena, const void *head, size_t head_size, const void *tail,
                 size_t tail_size)
{
    CbArenaHeader *header = arena->header;
    uint64_t received = UINT64_MAX;
    gint64 since_us = 0;
    if (!header) /* blank: see platform.h */
        return FALSE;
    while (!cb_arena_send(arena, head, head_size, tail, tail_size)) {
        const uint64_t now_received = __atomic_load_n(&header->received, __ATOMIC_RELAXED);
        if (now_received != received)
            since_us = g_get_monotonic_time();
        received = now_received;
        /* A reader that has been stopped or killed holds the program up once. */
        if (g_get_monotonic_time() - since_us > PATIENCE_US)
            __atomic_store_n(&header->stalled, received + 1, __ATOMIC_RELAXED);
        if (__atomic_load_n(&header->stalled, __ATOMIC_RELAXED) == received + 1 ||
            !header->control.on ||
            (arena->tables.is_own && !__atomic_load_n(&arena->tables.send, __ATOMIC_ACQUIRE)))
            return FALSE;
        if (arena->tables.is_own && cb_here.paused)
            cb_arena_receive(arena); /* we are in the reader's way */
        else
            cb_nap();
    }
    return TRUE;
}

static uint64_t key_of(const CbArena *arena, uint64_t address)
{
    const uint64_t epoch = __atomic_load_n(&memo_epoch, __ATOMIC_RELAXED);
    return ((epoch * HASH_FACTOR + (uint64_t)arena) * HASH_FACTOR + address) * HASH_FACTOR;
}

static uint64_t *memo_of(uint64_t key)
{
    return memo[key >> (64 - MEMO_BITS)];
}

gboolean cb_name_is_unsent(const CbArena *arena, uint64_t address)
{
    const uint64_t key = key_of(arena, address);
    return __atomic_load_n(memo_of(key), __ATOMIC_ACQUIRE) != key &&
           __atomic_load_n(memo_of(key) + 1, __ATOMIC_ACQUIRE) != key;
}

static void remember(uint64_t key)
{
    const uint64_t older = __atomic_exchange_n(memo_of(key), key, __ATOMIC_ACQ_REL);
    if (older != key)
        __atomic_store_n(memo_of(key) + 1, older, __ATOMIC_RELEASE);
}

static void send_one(CbArena *arena, uint32_t process, uint64_t address)
{
    const struct cali_abi_name *name = (const struct cali_abi_name *)address;
    const struct cb_event event = {CB_EVENT_NAME, sizeof *name + name->length, process,
                                   arena->tables.processes[process].serial, address};
    if (name->length <= CALI_ABI_MAX_NAME &&
        cb_send(arena, &event, sizeof event, name, event.length))
        remember(key_of(arena, address));
}

/* A nested value refers to its attribute, and that to its metadata. */
void cb_send_name(CbArena *arena, uint32_t process, uint64_t address) // NOLINT(misc-no-recursion)
{
    const struct cali_abi_name *name = (const struct cali_abi_name *)address;
    /* A string is a piece of Adiak's log if it refers to any, and there may be very many. */
    for (uint64_t at = name->attribute; at && cb_name_is_unsent(arena, at);
         at = ((const struct cali_abi_name *)at)->attribute) {
        if (name->kind != CALI_ABI_STRING) {
            cb_send_name(arena, process, at);
            break;
        }
        send_one(arena, process, at);
    }
    send_one(arena, process, address);
}

void cb_forget_sent_names(void)
{
    __atomic_add_fetch(&memo_epoch, 1, __ATOMIC_RELAXED);
}

/* ---- The process's own entry ---- */

static char name[sizeof((struct cb_process *)0)->program];
static CbArenaProgram program;
static char command[CALI_ABI_MAX_NAME];
static size_t command_length;

static void find_build_id(const char *notes, size_t size)
{
    for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= size;) {
        const Elf64_Nhdr *note = (const Elf64_Nhdr *)(notes + at);
        const size_t body = at + sizeof *note + (note->n_namesz + 3UL) / 4 * 4;
        at = body + (note->n_descsz + 3UL) / 4 * 4;
        if (at > size || note->n_type != NT_GNU_BUILD_ID || note->n_namesz != sizeof ELF_NOTE_GNU ||
            memcmp(note + 1, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) != 0 ||
            2UL * note->n_descsz >= sizeof program.build_id)
            continue;
        for (size_t i = 0; i < note->n_descsz; i++)
            snprintf(&program.build_id[2 * i], 3, "%02x", (unsigned char)notes[body + i]);
    }
}

/* The first module is the executable. */
static int read_executable_notes(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    for (int i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_NOTE)
            find_build_id((const char *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr),
                          module->dlpi_phdr[i].p_memsz);
    return 1;
}

void cb_program_init(void)
{
    g_autofree char *path = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *base = g_path_get_basename(path ? path : program_invocation_name);
    g_autofree char *arguments = NULL;
    gsize size = 0;
    g_strlcpy(name, base, sizeof name);
    struct stat file;
    if (path && strlen(path) < sizeof program.path && stat("/proc/self/exe", &file) == 0) {
        g_strlcpy(program.path, path, sizeof program.path);
        program.modified_s = file.st_mtim.tv_sec;
    }
    dl_iterate_phdr(read_executable_notes, NULL);
    if (g_file_get_contents("/proc/self/cmdline", &arguments, &size, NULL))
        memcpy(command, arguments, command_length = MIN(size, sizeof command));
}

/* A child may be in a new one, but not if it sees its parent by that one's own number. Without
 * /proc, it is taken to be in the same. */
static uint32_t pid_namespace(pid_t parent)
{
    static uint32_t inode = 1;
    static pid_t asker = -1;
    struct stat status;
    if (parent != asker && stat("/proc/self/ns/pid", &status) == 0)
        inode = (uint32_t)status.st_ino;
    asker = cb_host.pid;
    return inode;
}

uint32_t cb_program_enter(CbArena *arena)
{
    here.tables = &arena->tables;
    const uint32_t index = new_process((uint32_t)cb_host.pid);
    if (!index)
        return 0;
    struct cb_process *process = &arena->tables.processes[index];
    memcpy(process->program, name, sizeof name);
    process->executable_inode = index;
    arena->programs[index] = program;
    if (!arena->tables.is_own) {
        process->parent = (uint32_t)getppid();
        __atomic_store_n(&process->pid_namespace, pid_namespace((pid_t)process->parent),
                         __ATOMIC_RELEASE);
    }
    const struct cb_event event = {CB_EVENT_COMMAND, (uint16_t)command_length, index,
                                   process->serial, 0};
    if (command_length)
        cb_send(arena, &event, sizeof event, command, command_length);
    return index;
}
