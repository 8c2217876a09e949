/* The ring buffer of events, while a program is held up in the middle of writing one. */
#include "loader/attach/events.h"
#include "tests/e2e/harness.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define SET(to, value)                                                                             \
    {                                                                                              \
        BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, value                                               \
    }
#define COPY(to, from)                                                                             \
    {                                                                                              \
        BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0                                                \
    }
#define CALL(helper)                                                                               \
    {                                                                                              \
        BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_##helper                                             \
    }
#define HOLD_US 20000

static int sender;

/* Reserves an event, copies it from the address in its context, and submits it. */
static int load_sender(int ring)
{
    const struct bpf_insn code[] = {
        {BPF_LDX | BPF_MEM | BPF_DW, 6, 1, 0, 0},
        {BPF_LD | BPF_DW, 1, BPF_PSEUDO_MAP_FD, 0, ring},
        {0},
        SET(2, sizeof(struct cb_event)),
        SET(3, 0),
        CALL(ringbuf_reserve),
        {BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 8, 0},
        COPY(7, 0),
        COPY(1, 7),
        SET(2, sizeof(struct cb_event)),
        COPY(3, 6),
        CALL(copy_from_user),
        COPY(1, 7),
        SET(2, BPF_RB_NO_WAKEUP),
        CALL(ringbuf_submit),
        SET(0, 0),
        {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
    };
    LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_flags = BPF_F_SLEEPABLE);
    return bpf_prog_load(BPF_PROG_TYPE_SYSCALL, NULL, "Dual MIT/GPL", code, G_N_ELEMENTS(code),
                         &options);
}

static gpointer send_from(gpointer event)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = (void *)&event, .ctx_size_in = sizeof event);
    return GINT_TO_POINTER(bpf_prog_test_run_opts(sender, &run) == 0);
}

/* Whoever reads the page waits until the descriptor is closed. */
static int withhold(void *page)
{
    const int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC);
    struct uffdio_api api = {.api = UFFD_API};
    struct uffdio_register range = {.range = {(uintptr_t)page, (size_t)getpagesize()},
                                    .mode = UFFDIO_REGISTER_MODE_MISSING};
    MUST(fd >= 0 && ioctl(fd, UFFDIO_API, &api) == 0 && ioctl(fd, UFFDIO_REGISTER, &range) == 0);
    return fd;
}

static gpointer close_later(gpointer fd)
{
    g_usleep(HOLD_US);
    close(*(int *)fd);
    return NULL;
}

static void count_event(const struct cb_event *event G_GNUC_UNUSED, void *count)
{
    ++*(int64_t *)count;
}

DEFINE_TEST(what_is_behind_an_unfinished_event_is_waited_for)
{
    const size_t size = (size_t)getpagesize();
    const CbKernel kernel = {
        .events = bpf_map_create(BPF_MAP_TYPE_RINGBUF, NULL, 0, 0, (uint32_t)size, NULL)};
    int64_t count = 0;
    CbEvents *events = cb_events_new(&kernel, count_event, &count, NULL);
    void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sender = load_sender(kernel.events);
    MUST(events && page != MAP_FAILED && sender >= 0);

    int hold = withhold(page);
    GThread *slow = g_thread_new("slow", send_from, page);
    struct uffd_msg fault;
    MUST(read(hold, &fault, sizeof fault) == sizeof fault);
    MUST(send_from(&(struct cb_event){.type = CB_EVENT_TRACE}));
    const gboolean seemed_all = cb_events_receive(events);
    const int64_t at_first = count;

    GThread *closer = g_thread_new("closer", close_later, &hold);
    cb_events_receive_all(events);
    g_thread_join(closer);
    g_thread_join(slow);
    cb_events_free(events);
    munmap(page, size);
    close(sender);
    close(kernel.events);
    EXPECT(seemed_all);
    EXPECT_EQUAL(at_first, 0);
    EXPECT_EQUAL(count, 2);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {TEST(what_is_behind_an_unfinished_event_is_waited_for)};
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
