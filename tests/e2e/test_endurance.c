/* Much coming and going loses nothing and leaks nothing. CALI_BPF_TEST_CYCLES sets the number of
 * attach and detach cycles. */
#include "tests/e2e/harness.h"

#include <linux/bpf.h>
#include <stdlib.h>
#include <sys/syscall.h>

#define FLAT_KB 8192

/* Memory after the first fifth of the batches is compared with memory after them all. */
static void expect_flat_and_exact(const char *batch, int batches, int64_t works_a_batch)
{
    Child *target =
        start("./puppet work 1 pause repeat 5 { repeat %d { %s } pause }", batches / 5, batch);
    Child *recorder = attach("-p %d", target->pid);
    advance(target);
    const int64_t recorder_kb = status_kb(recorder->pid, "RssAnon");
    const int64_t target_kb = status_kb(target->pid, "VmRSS");
    for (int i = 1; i < 5; i++)
        advance(target);
    EXPECT_AT_MOST(status_kb(recorder->pid, "RssAnon"), recorder_kb + FLAT_KB);
    EXPECT_AT_MOST(status_kb(target->pid, "VmRSS"), target_kb + FLAT_KB);
    expect_only_work(stop(recorder), batches * works_a_batch);
}

DEFINE_TEST(short_lived_threads)
{
    expect_flat_and_exact("threads 10 { work 2 }", scaled(10000, 50), 20);
}

DEFINE_TEST(short_lived_processes)
{
    expect_flat_and_exact("fork { work 2 }", scaled(10000, 100), 2);
}

DEFINE_TEST(short_lived_programs)
{
    expect_flat_and_exact("vfork { exec ./puppet { work 2 } }", scaled(2000, 25), 2);
}

typedef struct {
    int next_id_command;
    uint32_t id;
} KernelObject;

/* Others may be using BPF too, so it is the recorder's own objects that are followed. */
static void note_objects(GArray *objects, pid_t pid)
{
    static const struct {
        const char *field;
        int next_id_command;
    } kinds[] = {{"\nmap_id:", BPF_MAP_GET_NEXT_ID},
                 {"\nprog_id:", BPF_PROG_GET_NEXT_ID},
                 {"\nlink_id:", BPF_LINK_GET_NEXT_ID}};
    g_autoptr(GDir) descriptors = g_dir_open(text_of("/proc/%d/fdinfo", pid), 0, NULL);
    MUST(descriptors);
    for (const char *name; (name = g_dir_read_name(descriptors));) {
        g_autofree char *info = NULL;
        g_file_get_contents(text_of("/proc/%d/fdinfo/%s", pid, name), &info, NULL, NULL);
        for (size_t i = 0; info && i < G_N_ELEMENTS(kinds); i++) {
            const char *field = strstr(info, kinds[i].field);
            if (!field)
                continue;
            const KernelObject object = {kinds[i].next_id_command,
                                         strtoul(field + strlen(kinds[i].field), NULL, 10)};
            g_array_append_val(objects, object);
        }
    }
}

static gboolean still_exists(const KernelObject *object)
{
    union bpf_attr attributes;
    memset(&attributes, 0, sizeof attributes);
    attributes.start_id = object->id - 1;
    return syscall(SYS_bpf, object->next_id_command, &attributes, sizeof attributes) == 0 &&
           attributes.next_id == object->id;
}

static int count_descriptors(pid_t pid)
{
    g_autoptr(GDir) descriptors = g_dir_open(text_of("/proc/%d/fd", pid), 0, NULL);
    MUST(descriptors);
    int count = 0;
    while (g_dir_read_name(descriptors))
        count++;
    return count;
}

#define WORKERS 2

/* The workers end the puppet if a result of theirs is ever wrong. */
DEFINE_TEST(attach_and_detach_cycles)
{
    const char *wanted = getenv("CALI_BPF_TEST_CYCLES");
    const long cycles = wanted ? strtol(wanted, NULL, 10) : scaled(25, 3);
    Child *target = start("./puppet repeat %d { thread { begin worker meet %d crunch } } meet %d"
                          " work 1 show-semaphores pause",
                          WORKERS, WORKERS + 1, WORKERS + 1);
    const int descriptors = count_descriptors(target->pid);
    const int64_t memory_kb = status_kb(target->pid, "VmRSS");
    GArray *objects =
        keep(g_array_new(FALSE, FALSE, sizeof(KernelObject)), (GDestroyNotify)g_array_unref);

    for (long cycle = 0; cycle < cycles; cycle++) {
        Child *recorder = attach("--marks %s -p %d", cycle % 2 ? "direct" : "auto", target->pid);
        note_objects(objects, recorder->pid);
        json_t *profile = stop(recorder);
        expect_healthy(profile);
        EXPECT_EQUAL(number(region(profile, "worker"), "open"), WORKERS);
        EXPECT_AT_MOST(n_regions(profile), 4);
        const int64_t count = visits(profile, "worker/work");
        EXPECT_BETWEEN(visits(profile, "worker/work/left"), count - WORKERS, count + WORKERS);
        EXPECT_BETWEEN(visits(profile, "worker/work/right"), count - WORKERS, count + WORKERS);
    }

    EXPECT_AT_LEAST(objects->len, cycles);
    for (guint i = 0; i < objects->len; i++)
        POLL_UNTIL(!still_exists(&g_array_index(objects, KernelObject, i)));
    await_no_semaphores(target);
    EXPECT_EQUAL(count_descriptors(target->pid), descriptors);
    EXPECT_AT_MOST(status_kb(target->pid, "VmRSS"), memory_kb + 1024);
    resume(target);
    expect_exit(target, 0);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(short_lived_threads),
        TEST(short_lived_processes),
        TEST(short_lived_programs),
        TEST(attach_and_detach_cycles),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
