#include "tools/collector/program.h"

#include "loader/tables/outside_fold.h"
#include "tools/collector/life.h"
#include "tools/collector/sender.h"

#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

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
static int look_at_executable(struct dl_phdr_info *module, size_t size, void *unused)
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
    dl_iterate_phdr(look_at_executable, NULL);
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
    asker = cb_life_pid();
    return inode;
}

uint32_t cb_program_enter(CbArena *arena)
{
    here.tables = &arena->tables;
    const uint32_t index = new_process((uint32_t)cb_life_pid());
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
