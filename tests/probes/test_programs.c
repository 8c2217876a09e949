/* --func and --usdt on what compilers make, and the presets on the programs that they are for.
 * Those are copied first, so that nobody else's processes share the probed files. */
#include "loader/base/paths.h"
#include "tests/e2e/harness.h"

#include <grp.h>
#include <pwd.h>

#define SOURCES SOURCE_DIRECTORY "/tests/probes"
#define POSTGRESQL "/usr/lib/postgresql/15/bin"

/* Over all the paths that end in this name. */
static int64_t visits_named(json_t *profile, const char *name)
{
    int64_t count = 0;
    size_t i;
    json_t *row;
    json_array_foreach(member(profile, "regions"), i, row)
    {
        count += g_str_equal(name_of(row), name) ? number(row, "count") : 0;
    }
    return count;
}

/* ---- Functions ---- */

#ifdef __x86_64__
#define GUARDED "-fcf-protection"
#else
#define GUARDED "-mbranch-protection=standard"
#endif

DEFINE_TEST(built_with)
{
    output_of("%s -w -pthread '" SOURCES "/calls.c' -o calls", (const char *)*state);
    json_t *profile =
        record_run("--func 'f[123]' --func 'f_[dlct]*' -- ./calls counts tails leaps");
    expect_visits(profile, "f1", 20);
    expect_visits(profile, "f2", 22);
    expect_visits(profile, "f1/f3", 2000);
    expect_visits(profile, "f_to_probed/f3", 1);
    EXPECT_AT_LEAST(number(region(profile, "f_to_library"), "self_ns"), 18 * MS);
    expect_visits(profile, "f_catcher/f_deep/f_leap", 5);
    expect_visits(profile, "f_catcher/f2", 5);
}

/* lld and mold put the semaphores on a page of the file that is mapped twice. */
DEFINE_TEST(probes_built_with)
{
    output_of("%s '" SOURCES "/foreign.c' -o foreign", (const char *)*state);
    json_t *profile = record_run("--usdt 'shop:tally,batch__done,name={arg0} {arg1} {arg2}' "
                                 "--usdt shop:order__start,order__done,name=arg0 -- ./foreign");
    expect_visits(profile, "7 -3 5", 1);
    expect_visits(profile, "7 -3 5/item 0", 3);
    EXPECT(!matches(remarks(profile), "without the probes"));
}

DEFINE_TEST(awkward_instructions_are_unharmed)
{
    bring("awkward");
    Child *recorder = spawn_recorder(NULL, "run --func 'odd_*' -- ./awkward");
    json_t *profile = collect(recorder);
    assert_string_equal(recorder->out.text->str, "taken\n1 3 195 5\n");
    expect_visits(profile, "odd_locked", 1);
    expect_visits(profile, "odd_padded", 1);
    expect_visits(profile, "odd_branch_out", 2);
    EXPECT_EQUAL(n_regions(profile), 3);
    expect_match(remarks(profile), "cannot probe odd_with_data: it holds bytes that are not instr");
}

DEFINE_TEST(go_is_refused)
{
    static const char source[] = "package main\nfunc main() { println(\"ran\") }\n";
    need_program("go");
    write_file("hello.go", source, strlen(source));
    set_variable("GOCACHE", keep(cb_absolute_path("cache", NULL), g_free));
    set_variable("GOPATH", keep(cb_absolute_path("path", NULL), g_free));
    output_of("go build -o hello hello.go");
    expect_refusal(spawn_recorder(NULL, "run --func 'main.*' -- ./hello"), 1, "it is Go");
}

DEFINE_TEST(what_cannot_be_seen_is_told)
{
    bring("calls");
    json_t *profile = record_run("--func 'f*' --func absent --func libabsent:f --usdt no:a,b "
                                 "--exclude f1 -- ./calls lost-tail abyss counts counts counts");
    expect_visits(profile, "f_out_of_sight", 1);
    expect_visits(profile, "f2", 2 + 60);
    expect_visits(profile, "f3", 6000);
    EXPECT_EQUAL(loss(profile, "depth"), 2L * (1100 - 1024));
    expect_match(remarks(profile), "1 call .*f_out_of_sight.* ended in a jump");
    expect_match(remarks(profile), "--func absent: no function of the program matches");
    expect_match(remarks(profile), "--func libabsent:f: no such library");
    expect_match(remarks(profile), "--usdt no:a,b: neither the program nor");
}

DEFINE_TEST(a_short_function_is_flagged)
{
    bring("calls");
    /* Waiting for a CPU counts as the function's time, so a full machine may hide it for a while.
     */
    POLL_UNTIL(
        matches(remarks(record_run("--func f3 -- ./calls counts counts")), "\"f3\" is too short"));
}

/* Both the gate and the annotation library wait at a socket. */
DEFINE_TEST(waiting_for_the_recorder_is_left_out)
{
    bring("calls");
    bring("libplain.so");
    bring("mixed");
    json_t *profile = record_run("--func plugin --func 'libplain:plain_*' --counters syscalls "
                                 "--off-cpu -- sh -c './calls plugin; ./mixed'");
    expect_visits(profile, "plugin/plain_work", 10);
    EXPECT_EQUAL(query_number("sum(syscall.count#openat)", "region=plugin"), 1);
    EXPECT_EQUAL(json_array_size(query("SELECT * WHERE syscall.count#connect")), 0);
    const char *waits = output_of("cali-bpf export -f folded --event off-cpu out.cali");
    expect_match(waits, "wait4");
    EXPECT(!matches(waits, "unix_stream"));
    EXPECT(!matches(remarks(record_run("--off-cpu -- ./mixed")), "raise --sample"));
}

DEFINE_TEST(traps_are_not_sampled)
{
    bring("calls");
    json_t *profile = record_run("--func f3 --sample 4999 -- sh -c './calls counts counts counts "
                                 "counts; dd if=/dev/zero of=/dev/null bs=1M count=2000'");
    expect_visits(profile, "f3", 8000);
    const char *stacks = output_of("cali-bpf export -f folded out.cali");
    expect_match(stacks, "vfs_read");
    EXPECT(!matches(stacks, "exc_int3|exc_debug|el0_dbg|uprobe_notify_resume"));
    EXPECT(!matches(stacks, ";f3;\\[unknown callers\\];\\[unknown\\]"));
}

DEFINE_TEST(no_room_for_paths)
{
    bring("calls");
    json_t *profile =
        record_run("--max-paths 50 --max-threads 2 --func f_recursive -- ./calls abyss recursion");
    expect_visits(profile, "f_recursive", 3);
    EXPECT_EQUAL(number(row_of_kind(profile, "overflow"), "count"), 1);
    EXPECT_EQUAL(visits_named(profile, "f_recursive") + loss(profile, "paths") / 2, 1100 + 5);
}

DEFINE_TEST(attaching_to_nothing_fails)
{
    bring("calls");
    Child *target = start("./calls pause");
    expect_refusal(spawn_recorder(NULL, "attach -p %d --func f1 --func malloc", target->pid), 1,
                   "--func malloc: no function.*LIB:GLOB");
    expect_refusal(spawn_recorder(NULL, "attach -p %d --usdt python", target->pid), 1,
                   "--usdt python: neither the program");
}

/* ---- Presets ---- */

DEFINE_TEST(caliper)
{
    bring("stand-in-user");
    bring("libstand-in.so");
    set_variable("LD_LIBRARY_PATH", ".");
    json_t *profile = record_rest(start("./stand-in-user"), "--usdt caliper");
    expect_visits(profile, "main", 1);
    assert_string_equal(string(region(profile, "main/setup"), "kind"), "phase");
    assert_string_equal(string(region(profile, "main/outer"), "kind"), "loop");
    expect_visits(profile, "main/outer", 1);
    expect_visits(profile, "main/outer/inner/work", 3);
    expect_visits(profile, "main/outer/c loop/work", 4);
    EXPECT_EQUAL(n_regions(profile), 7);
}

DEFINE_TEST(python)
{
    static const char script[] = "import gc\n"
                                 "def leaf(): pass\n"
                                 "def boom(): raise ValueError\n"
                                 "def work():\n"
                                 "    try: boom()\n"
                                 "    except ValueError: pass\n"
                                 "    for i in range(50): leaf()\n"
                                 "def tidy(): gc.collect()\n"
                                 "gc.disable()\n"
                                 "for i in range(10): work()\n"
                                 "tidy()\n"
                                 "import colorsys\n";
    need_program("/usr/bin/python3");
    copy_file("/usr/bin/python3", "python3");
    write_file("script.py", script, strlen(script));
    json_t *profile = record_run("--usdt python -- ./python3 -ISB -c "
                                 "'exec(compile(open(\"script.py\").read(), \"s.py\", \"exec\"))'");
    const char *top = "<module> (<string>)/<module> (s.py)";
    expect_healthy(profile);
    expect_visits(profile, text_of("%s/work (s.py)", top), 10);
    expect_visits(profile, text_of("%s/work (s.py)/boom (s.py)", top), 10);
    expect_visits(profile, text_of("%s/work (s.py)/leaf (s.py)", top), 500);
    expect_visits(profile, text_of("%s/tidy (s.py)/gc generation 2", top), 1);
    expect_visits(profile, text_of("%s/import colorsys", top), 1);
}

/* The server refuses to run as root, or as a user with no name. */
static gboolean become_nobody(void)
{
    const struct passwd *user = getpwnam("nobody");
    return user && setgroups(0, NULL) == 0 && setgid(user->pw_gid) == 0 &&
           setuid(user->pw_uid) == 0;
}

static const char *start_postgres(Child **server)
{
    const Launch nobody = {.prepare = become_nobody};
    need_program(POSTGRESQL "/postgres");
    copy_file(POSTGRESQL "/postgres", "postgres");
    MUST(mkdir("cluster", 0700) == 0 && chown("cluster", getpwnam("nobody")->pw_uid, 0) == 0);
    const char *cluster = keep(cb_absolute_path("cluster", NULL), g_free);
    expect_exit(
        spawn(&nobody, POSTGRESQL "/initdb -N -A trust -U tester --no-locale -D %s/data", cluster),
        0);
    *server = spawn(&nobody, "./postgres -D %s/data -k %s -h '' -F -c autovacuum=off -c jit=off",
                    cluster, cluster);
    await_text(*server, &(*server)->err, "ready to accept connections");
    return text_of("-h %s -p 5432 -U tester", cluster);
}

DEFINE_TEST(postgresql)
{
    Child *server;
    const char *at = start_postgres(&server);
    output_of(POSTGRESQL "/pgbench %s -i -I dtp postgres", at);
    output_of(POSTGRESQL "/psql -X %s -c 'insert into pgbench_branches values (1, 0)' postgres",
              at);

    /* Connecting takes transactions too, so two runs differ by exactly pgbench's count. */
    json_t *profiles[2];
    for (int run = 0; run < 2; run++) {
        Child *recorder = attach("-p %d --usdt postgresql", server->pid);
        expect_match(output_of(POSTGRESQL "/pgbench %s -n -c 2 -t %d postgres", at, 1 + 100 * run),
                     text_of("actually processed: %d/", 2 + 200 * run));
        profiles[run] = stop(recorder);
        expect_healthy(profiles[run]);
    }
    /* Each of the four statements that write is executed within an execution. */
    static const struct {
        const char *name;
        int64_t a_transaction;
    } steps[] = {{"transaction", 1}, {"query", 7}, {"parse", 7}, {"execute", 7 + 4}, {"plan", 5}};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        EXPECT_EQUAL(visits_named(profiles[1], steps[i].name) -
                         visits_named(profiles[0], steps[i].name),
                     200 * steps[i].a_transaction);

    Child *holder = spawn(NULL, POSTGRESQL "/psql -X %s postgres", at);
    type_into(holder, "select pg_advisory_lock(1), 'held';\n");
    await_text(holder, &holder->out, "held");
    Child *recorder = attach("-p %d --usdt postgresql", server->pid);
    output_of(POSTGRESQL "/psql -X %s -c 'select 1/(n-1) from generate_series(1,2) n' "
                         "-c 'set lock_timeout = 50' -c 'select pg_advisory_lock(1)' "
                         "-c 'select n from generate_series(1,9) n order by -n' postgres",
              at);
    json_t *profile = stop(recorder);
    expect_visits(profile, "query", 4); /* two of which failed */
    expect_visits(profile, "query/transaction/execute", 4);
    expect_visits(profile, "query/transaction/execute/lock wait", 1);
    EXPECT_EQUAL(visits_named(profile, "sort"), 1);
    kill(server->pid, SIGINT);
    finish(server);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(built_with, "gcc -O0 -no-pie"),
        CASE(built_with, "gcc -O3 -static " GUARDED " -D_FORTIFY_SOURCE=2"),
        CASE(built_with, "clang -Os -fno-plt -fuse-ld=lld"),
        CASE(probes_built_with, "gcc -O2 -fuse-ld=lld"),
        CASE(probes_built_with, "gcc -O0 -no-pie -fuse-ld=mold"),
        TEST(awkward_instructions_are_unharmed),
        TEST(go_is_refused),
        TEST(what_cannot_be_seen_is_told),
        TEST(a_short_function_is_flagged),
        TEST(waiting_for_the_recorder_is_left_out),
        TEST(traps_are_not_sampled),
        TEST(no_room_for_paths),
        TEST(attaching_to_nothing_fails),
        TEST(caliper),
        TEST(python),
        TEST(postgresql),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
