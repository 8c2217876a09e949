#include "loader/probes/gate/copies.h"

#include "usdt/arch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <ucontext.h>

/* IS_TRAP takes the four bytes that end where a breakpoint would. */
#if defined(__x86_64__)
#define PROGRAM_COUNTER(context) ((context)->uc_mcontext.gregs[REG_RIP])
#define PASSED_BYTES 1
#define IS_OF_BREAKPOINT(code) ((code) == SI_KERNEL)
#define IS_TRAP(word) ((word) >> 24 == 0xcc || (word) >> 16 == 0x03cd)
#define RETURN_FROM_SIGNAL "mov $15, %eax; syscall"
#else
#define PROGRAM_COUNTER(context) ((context)->uc_mcontext.pc)
#define PASSED_BYTES 0
/* The first comes from the uprobes' handler, and the second if the process has no probes left. */
#define IS_OF_BREAKPOINT(code) ((code) == SI_KERNEL || (code) == TRAP_BRKPT)
#define IS_TRAP(word) (((word)&0xffe0001f) == 0xd4200000)
#define RETURN_FROM_SIGNAL "mov x8, 139; svc 0"
#endif

#define HAS_RESTORER 0x04000000

__attribute__((visibility("hidden"))) void return_from_signal(void);
__asm__(".pushsection .text\n.balign 4\nreturn_from_signal: " RETURN_FROM_SIGNAL "\n.popsection");

struct action { /* as the kernel has it */
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

static const struct link_map *files;
static bool (*tell_of_mending)(void);

static bool swap_action(const struct action *action, struct action *old)
{
    return arch_own_call(SYS_rt_sigaction, SIGTRAP, (long)action, (long)old, sizeof(uint64_t), 0) ==
           0;
}

/* ---- Mending ---- */

/* An initializer may become a call of memset, which we lack. */
static void clear(volatile void *bytes, size_t size)
{
    while (size-- > 0)
        ((volatile char *)bytes)[size] = 0;
}

static bool transfer(long call, long fd, void *bytes, size_t size, uint64_t offset)
{
    return arch_own_call(call, fd, (long)bytes, (long)size, (long)offset, 0) == (long)size;
}

/* Whether the file has these four bytes as code. */
static bool read_code(const struct link_map *file, uint64_t address, uint32_t *word)
{
    const long fd =
        arch_own_call(SYS_openat, AT_FDCWD, (long)(*file->l_name ? file->l_name : "/proc/self/exe"),
                      O_RDONLY | O_CLOEXEC, 0, 0);
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    bool found = false;
    if (fd < 0)
        return false;
    clear(&header, sizeof header);
    clear(&segment, sizeof segment);
    transfer(SYS_pread64, fd, &header, sizeof header, 0);
    for (size_t i = 0; i < header.e_phnum && !found; i++) {
        found = transfer(SYS_pread64, fd, &segment, sizeof segment,
                         header.e_phoff + i * sizeof segment) &&
                segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
                address + sizeof *word - 1 - file->l_addr - segment.p_vaddr < segment.p_filesz;
    }
    found = found && transfer(SYS_pread64, fd, word, sizeof *word,
                              address - file->l_addr - segment.p_vaddr + segment.p_offset);
    arch_own_call(SYS_close, fd, 0, 0, 0, 0);
    return found;
}

/* Another thread may just have done the same. */
static bool mend(uint64_t site)
{
    const size_t before = sizeof(uint32_t) - ARCH_NOP_SIZE;
    const struct link_map *file = files;
    uint32_t word = 0;
    while (file && !read_code(file, site - before, &word))
        file = file->l_next;
    if (!file || IS_TRAP(word))
        return false;
    const long fd = arch_own_call(SYS_openat, AT_FDCWD, (long)"/proc/thread-self/mem",
                                  O_WRONLY | O_CLOEXEC, 0, 0);
    const bool written =
        fd >= 0 && transfer(SYS_pwrite64, fd, (char *)&word + before, ARCH_NOP_SIZE, site);
    if (fd >= 0)
        arch_own_call(SYS_close, fd, 0, 0, 0, 0);
    return written;
}

static void on_trap(int number, siginfo_t *info, void *data)
{
    static const struct action kill;
    static bool told;
    ucontext_t *context = data;
    if (IS_OF_BREAKPOINT(info->si_code) &&
        mend((uint64_t)PROGRAM_COUNTER(context) - PASSED_BYTES)) {
        PROGRAM_COUNTER(context) -= PASSED_BYTES;
        if (!told)
            tell_of_mending();
        told = true;
        return;
    }
    swap_action(&kill, NULL); /* as it would have been without us */
    arch_own_call(SYS_tkill, arch_own_call(SYS_gettid, 0, 0, 0, 0, 0), number, 0, 0, 0);
}

/* ---- Who needs it ---- */

static bool is_same(const char *one, const char *other)
{
    for (; *one && *one == *other; one++)
        other++;
    return *one == *other;
}

static uint64_t dynamic_value(const struct link_map *file, int64_t tag)
{
    for (const Elf64_Dyn *entry = file->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* It takes two of three calls to put a copy in the original's place. */
static bool may_copy(const struct link_map *file)
{
    const uint64_t table = dynamic_value(file, DT_STRTAB), size = dynamic_value(file, DT_STRSZ);
    const char *texts = (const char *)(table < file->l_addr ? table + file->l_addr : table);
    int calls = 0;
    if (!table || is_same(texts + dynamic_value(file, DT_SONAME), "libc.so.6"))
        return false;
    for (const char *at = texts; at < texts + size; at++)
        calls += *at == 'm' &&
                 (is_same(at, "mremap") || is_same(at, "madvise") || is_same(at, "mprotect"));
    return calls >= 2;
}

void guard_copies(const struct link_map *first, bool (*mended)(void))
{
    static const struct action ours = {on_trap, SA_SIGINFO | SA_RESTART | SA_ONSTACK | HAS_RESTORER,
                                       return_from_signal, UINT64_MAX};
    const struct link_map *file = first;
    static struct action old;
    if (files)
        return;
    while (file && !may_copy(file))
        file = file->l_next;
    if (!file || !swap_action(NULL, &old) || old.handler)
        return;
    files = first;
    tell_of_mending = mended;
    swap_action(&ours, NULL);
}
