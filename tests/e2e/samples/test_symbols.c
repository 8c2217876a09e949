/* Naming sampled code however it was built, and the limits of sampling. */
#include "tests/e2e/samples/stacks.h"

#include <sched.h>

#define PUPPET_SOURCES                                                                             \
    SOURCE_DIRECTORY "/tests/e2e/targets/puppet.c " SOURCE_DIRECTORY                               \
                     "/tests/e2e/samples/steps_stacks.c"
#define FILL ";main;grid::Mesh<char>::fill\\(long\\)"
#define FILL_AND_SET FILL "\\+grid::Mesh<char>::set\\(long\\) app faulting.cpp:9$"

static void build(const char *compiler)
{
    output_of("%s -O2 -o app " SOURCE_DIRECTORY "/tests/e2e/samples/faulting.cpp", compiler);
}

static const CbContents *sample_app(void)
{
    record_run(EACH_FAULT " --unwind dwarf ./app");
    return read_samples();
}

/* The state is a compiler with its options. */
DEFINE_TEST(demangled_with_inlined_frames)
{
    build(*state);
    const CbContents *samples = sample_app();
    expect_exactly(samples, FILL_AND_SET, 100);
    expect_exactly(samples, " ;\\[unknown callers\\];(\\[ld-|_dl_start)", 0);
}

static void split_off(const char *debug_file)
{
    output_of("objcopy --only-keep-debug --compress-debug-sections app %s", debug_file);
    output_of("objcopy --strip-all app");
}

DEFINE_TEST(debug_link)
{
    build(*state);
    MUST(mkdir(".debug", 0755) == 0);
    split_off(".debug/app.dbg");
    output_of("objcopy --add-gnu-debuglink=.debug/app.dbg app");
    expect_exactly(sample_app(), FILL_AND_SET, 100);

    /* That of another build is not believed, and each function still has a name of its own. */
    MUST(rename("app", "first") == 0);
    build(text_of("%s -fno-omit-frame-pointer -funroll-all-loops", (const char *)*state));
    split_off(".debug/app.dbg");
    MUST(rename("first", "app") == 0);
    expect_exactly(sample_app(),
                   ";(\\[app\\+0x[0-9a-f]+\\]);(?!\\1)\\[app\\+0x[0-9a-f]+\\] app :0$", 100);
}

DEFINE_TEST(symbols_packed_into_a_stripped_file)
{
    build("c++");
    split_off("symbols");
    output_of("xz symbols");
    output_of("objcopy --add-section .gnu_debugdata=symbols.xz app");
    expect_exactly(sample_app(), FILL " app :0$", 100);

    /* --func reads the same tables. */
    if (!in_process())
        expect_visits(record_run("--func '*::fill' ./app"), "grid::Mesh<char>::fill(long)", 1);
}

static gboolean enter_own_root(void)
{
    return chroot("root") == 0 && chdir("/") == 0;
}

DEFINE_TEST(debug_file_by_build_id_in_a_container)
{
    output_of("cc -O2 -g -static -Wl,--build-id=0xabcdef01 -D_GNU_SOURCE -o app " PUPPET_SOURCES);
    MUST(g_mkdir_with_parents("root/usr/lib/debug/.build-id/ab", 0755) == 0);
    split_off("root/app.debug");
    MUST(symlink("/app.debug", "root/usr/lib/debug/.build-id/ab/cdef01.debug") == 0);
    MUST(rename("app", "root/app") == 0);

    const Launch container = {.namespaces = CLONE_NEWPID | CLONE_NEWNS, .prepare = enter_own_root};
    Child *target = await_pause(spawn(&container, "/app pause faults 100"));
    MUST(unlink("root/app") == 0);
    record_rest(target, EACH_FAULT);
    expect_exactly(read_samples(), ";large_frame;poke_pages\\+poke app steps_stacks.c:", 100);
}

/* Its return addresses are then small numbers, though the kernel knows of no code so low. */
DEFINE_TEST(program_started_by_way_of_the_dynamic_linker)
{
    output_of("cc -O2 -g -no-pie -D_GNU_SOURCE -o app " PUPPET_SOURCES);
    const char *headers = output_of("readelf -l app");
    const char *linker = strstr(headers, "interpreter: ") + strlen("interpreter: ");
    record_run(EACH_FAULT " --unwind dwarf %.*s ./app branches 3", (int)strcspn(linker, "]"),
               linker);
    const CbContents *samples = read_samples();
    int stacks = 0;
    for (guint i = 0; i < samples->samples->len; i++)
        stacks +=
            g_str_equal(((const CbSample *)samples->samples->pdata[i])->stack->function, "poke");
    EXPECT_EQUAL(stacks, 8);
}

DEFINE_TEST(debug_link_that_names_a_fifo)
{
    build("c++ -g");
    output_of("objcopy --only-keep-debug app app.dbg");
    output_of("objcopy --strip-debug --add-gnu-debuglink=app.dbg app");
    MUST(unlink("app.dbg") == 0 && mkfifo("app.dbg", 0644) == 0);
    expect_exactly(sample_app(), FILL " app :0$", 100);
}

DEFINE_TEST(signal_handlers_and_very_deep_stacks)
{
    bring("sampled");
    json_t *profile = record_run(
        EACH_FAULT " --unwind dwarf ./sampled in-handler { faults 10 } deep 600 { faults 20 }");
    const CbContents *samples = read_samples();
    expect_exactly(samples, " ;_start;.*;step_in_handler;.*;on_signal;perform;.*\\+poke ", 10);
    expect_exactly(samples, " ;\\[unknown callers\\](;descend){508};perform;.*\\+poke ", 20);
    EXPECT_AT_LEAST(loss(profile, "sample_unwind"), 20);
}

DEFINE_TEST(samples_follow_groups_filters_and_traces)
{
    bring("sampled");
    record_run(EACH_FAULT " --trace --exclude b --group-by iteration#steps ./sampled in a { in b { "
                          "faults 10 } } loop steps 3 1 { faults 5 }");
    const CbContents *samples = read_samples();
    expect_exactly(samples, " /a .*\\+poke ", 10);
    uint64_t of_iteration[3] = {0};
    for (guint i = 0; i < samples->samples->len; i++) {
        const CbSample *sample = samples->samples->pdata[i];
        if (sample->group && g_str_equal(sample->stack->function, "poke"))
            of_iteration[sample->group->value.u % 3] += sample->count;
    }
    assert_memory_equal(of_iteration, ((uint64_t[]){0, 5, 0}), sizeof of_iteration);
}

DEFINE_TEST(more_stacks_than_slots_and_than_room)
{
    bring("sampled");
    record_run(EACH_FAULT " --unwind dwarf ./sampled repeat 3 { branches 11 }");
    const CbContents *samples = read_samples();
    expect_exactly(samples, " ;_start;.*(;branch){11,12};poke_pages\\+poke ", 3L * 2048);
    for (guint i = 0; i < samples->samples->len; i++) {
        const CbSample *sample = samples->samples->pdata[i];
        if (g_str_equal(sample->stack->function, "poke"))
            EXPECT_EQUAL((int64_t)sample->count % 3, 0);
    }

    json_t *profile =
        record_run(EACH_FAULT " --max-paths 500 --unwind dwarf ./sampled branches 11");
    samples = read_samples();
    expect_exactly(samples, "poke_pages\\+poke ", 2048);
    expect_samples(samples, " ;\\[unknown callers\\];poke_pages\\+poke ", 1000,
                   loss(profile, "sample_stacks"));
    EXPECT_AT_MOST(samples->frames->len, 2L * 4 * 500);
}

DEFINE_TEST(dropped_samples_are_counted)
{
    bring("sampled");
    Child *target;
    Child *recorder =
        sample_paused(EACH_FAULT,
                      text_of("./sampled pause in a { %s pause }",
                              in_process() ? "huge-frame { branches 10 }" : "branches 15"),
                      &target);
    kill(recorder->pid, SIGSTOP);
    advance(target);
    kill(recorder->pid, SIGCONT);
    /* Then there is room again, and nothing outside the region is dropped. */
    POLL_UNTIL(access("out.cali", F_OK) == 0 && total_of(read_samples(), " /a ").count > 0);
    resume(target);
    json_t *profile = collect(recorder);
    const CbContents *samples = read_samples();
    EXPECT_AT_LEAST(loss(profile, "samples"), 1);
    EXPECT_EQUAL(total_of(samples, " /a ").count + loss(profile, "samples"),
                 number(region(profile, "a"), "page_faults"));
    expect_match(remarks(profile), "samples were dropped");
}

/* Past the threads and processes that keep rows of their own, nothing grows. */
DEFINE_TEST(churn_leaves_memory_flat)
{
    const int64_t rounds = in_process() ? 2 : 3; /* where each fault is a signal */
    bring("sampled");
    Child *target;
    Child *recorder = sample_paused(EACH_FAULT,
                                    text_of("./sampled pause repeat %" PRId64
                                            " { repeat 1200 { threads 1 { faults 2 } fork { "
                                            "faults 1 } } pause }",
                                            rounds),
                                    &target);
    advance(target);
    POLL_UNTIL(access("out.cali", F_OK) == 0 && total_of(read_samples(), "\\+poke ").count == 3600);
    const CbContents *first = read_samples();
    for (int round = 1; round < rounds; round++)
        advance(target);
    resume(target);
    json_t *profile = collect(recorder);
    const CbContents *last = read_samples();
    expect_exactly(last, "\\+poke ", rounds * 3600);
    EXPECT_EQUAL(loss(profile, "samples") + loss(profile, "sample_code"), 0);
    EXPECT_AT_MOST(last->samples->len, first->samples->len * 5 / 4);
}

DEFINE_TEST(fprof_prints_the_functions)
{
    bring("sampled");
    Child *fprof = spawn_recorder(NULL, "fprof -- ./sampled spin 200000 exit 3");
    expect_exit(fprof, 3);
    expect_match(text_of("%s%s", fprof->out.text->str, fprof->err.text->str), "^spin_us +\\d+");
}

DEFINE_TEST(wrong_options)
{
    static const char *const cases[][2] = {
        {"--sample 0", "--sample takes a whole number"},
        {"--sample 9.5", "--sample takes a whole number"},
        {"--sample 99 --sample-period 5", "one of --sample and --sample-period"},
        {"--sample-period 5", "nanoseconds"},
        {"--sample-event nonsense", "--sample-event: unknown event 'nonsense'"},
        {"--sample 99 --unwind guess", "fp or dwarf"},
        {"--unwind dwarf", "goes with --sample"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect_refusal(spawn_recorder(NULL, "run %s -- true", cases[i][0]), 2, cases[i][1]);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(demangled_with_inlined_frames, "g++ -g"),
        CASE(demangled_with_inlined_frames, "g++ -gdwarf-4 -no-pie -flto"),
        CASE(demangled_with_inlined_frames,
             "g++ -g -fno-asynchronous-unwind-tables -fno-exceptions"),
        CASE(demangled_with_inlined_frames, "clang++ -g -fuse-ld=lld"),
        CASE(debug_link, "g++ -g -Wl,--build-id"),
        CASE(debug_link, "g++ -g -Wl,--build-id=none"),
        TEST(symbols_packed_into_a_stripped_file),
        BPF_ONLY(debug_file_by_build_id_in_a_container),
        TEST(program_started_by_way_of_the_dynamic_linker),
        TEST(debug_link_that_names_a_fifo),
        TEST(signal_handlers_and_very_deep_stacks),
        TEST(samples_follow_groups_filters_and_traces),
        TEST(more_stacks_than_slots_and_than_room),
        TEST(dropped_samples_are_counted),
        TEST(churn_leaves_memory_flat),
        TEST(fprof_prints_the_functions),
        TEST(wrong_options),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
