/* Programs that are written for Caliper, built as its users build them against our prefix. */
#include "tests/e2e/harness.h"

#define PROGRAMS SOURCE_DIRECTORY "/tests/compat/programs"
#define PREFIX "prefix/" DROP_IN_PREFIX
#define WARNINGS "-Wall -Wextra -Wpedantic -Werror"

static void install(void)
{
    need_program("cmake");
    output_of("cmake --install '%s' --prefix prefix", BUILD_DIRECTORY);
}

static void build(const char *compiler, const char *source)
{
    need_program(text_of("%.*s", (int)strcspn(compiler, " "), compiler));
    install();
    const char *flags = output_of("pkg-config --with-path=" PREFIX "/lib/pkgconfig --cflags --libs "
                                  "'caliper >= 2.8'");
    output_of("%s " WARNINGS " '%s/%s' %s -o program", compiler, PROGRAMS, source, flags);
}

static Child *run_program(const char *arguments)
{
    Child *program = spawn(NULL, "./program %s", arguments);
    expect_exit(program, 0);
    return program;
}

static void expect_global(const char *pair)
{
    expect_match(output_of(PREFIX "/bin/cali-query -G -e out.cali"),
                 text_of("(^|,)%s0*(,|$)", pair));
}

DEFINE_TEST(links_by_hand)
{
    if (strstr(*state, "mold"))
        need_program("ld.mold");
    install();
    EXPECT(access("prefix/bin/cali-query", F_OK) != 0 && access("prefix/lib/libcaliper.a", F_OK));
    output_of("gcc " WARNINGS " -I" PREFIX "/include '%s/plain.c' %s -o program", PROGRAMS,
              (const char *)*state);
    run_program("");
    EXPECT(!matches(output_of("readelf -d program"), "NEEDED.*\\[(?!lib(c|dl|pthread)\\.|ld-)"));
}

DEFINE_TEST(links_by_cmake)
{
    install();
    output_of("cmake -S '%s' -B . -Dcaliper_DIR='%s/" PREFIX "/share/cmake/caliper' %s", PROGRAMS,
              (char *)keep(g_get_current_dir(), g_free), (const char *)*state);
    output_of("cmake --build .");
    expect_match(output_of("readelf -n program"), "Provider: cali");
}

/* The project names Adiak's target without having looked for it. */
DEFINE_TEST(cmake_brings_adiak_along)
{
    static const char package[] = "add_library(adiak::adiak INTERFACE IMPORTED)\n";
    write_file("adiak-config.cmake", package, sizeof package - 1);
    links_by_cmake(&(void *){text_of("-DLANGUAGE=C -DSOURCE=plain.c -Dadiak_DIR='%s' "
                                     "'-DALSO=adiak::adiak;caliper-mpi'",
                                     (char *)keep(g_get_current_dir(), g_free))});
}

DEFINE_TEST(tracked_memory)
{
    build("clang -std=c99", "plain.c");
    expect_healthy(record_run("--trace -- ./program"));
    EXPECT_EQUAL(query_number("sum(alloc.total_size)", "mem.alloc=bytes"), 100);
    EXPECT_EQUAL(query_number("sum(alloc.num_elems)", "mem.alloc=grid, alloc.elem_size=8"), 15);
    EXPECT_EQUAL(query_number("count()", "mem.free, alloc.address"), 2);
    EXPECT_EQUAL(number(region(report("out.cali"), "main"), "quantities/alloc.total_size/sum"),
                 220);
}

static void expect_async_events(json_t *profile)
{
    json_t *queued = member(region(profile, "queued"), "quantities/event.duration.ns");
    json_t *late = member(region(profile, "late"), "quantities/event.duration.ns");
    EXPECT_EQUAL(number(queued, "count"), 3);
    EXPECT_EQUAL(number(late, "count"), 1);
    EXPECT_AT_LEAST(number(queued, "min"), 20 * MS);
}

DEFINE_TEST(classes)
{
    build(*state, "classes.cpp");
    expect_match(run_program("")->out.text->str, "^-7 text 10$");

    json_t *profile = record_run("--group-by solver -- ./program");
    expect_healthy(profile);
    expect_visits(profile, "loops/steps/body", 4);
    EXPECT_EQUAL(number(region(profile, "loops/steps"), "iterations/count"), 4);
    expect_visits(profile, "loops/after", 1);
    EXPECT_EQUAL(query_number("sum(region.count)", "region=inner, solver=gmres"), 1);
    EXPECT_EQUAL(query_number("sum(region.count)", "region=outer, solver=jacobi"), 1);
    expect_visits(profile, "3", 1);
    EXPECT_EQUAL(query_number("sum(region.count)", "region=caught, NOT solver, NOT level"), 1);
    expect_global("cells=5000000000");
    expect_global("offset=-5000000000");
    expect_global("step=2\\.?");
    expect_global("sorted=true");
    expect_async_events(profile);
    expect_match(output_of("cali-bpf report out.cali"), "^Async event.*\n(.*\n)*queued +3 ");

    expect_async_events(record_run("--trace -- ./program"));
    EXPECT_EQUAL(query_number("count()", "async.begin=queued"), 3);
    EXPECT_EQUAL(query_number("count()", "async.end=queued, event.duration.ns"), 3);
    EXPECT_AT_LEAST(query_number("min(event.duration.ns)", "async.end=queued"), 20 * MS);
}

DEFINE_TEST(classes_compile_away)
{
    output_of("g++ -std=c++11 -DCALI_DISABLE " WARNINGS
              " -I'%s/include' '%s/%s' -pthread -o program",
              SOURCE_DIRECTORY, PROGRAMS, (const char *)*state);
    run_program("");
}

/* Linked first, the disabled file's inline functions would be the ones that the linker keeps. */
DEFINE_TEST(disabled_file_leaves_the_others_alone)
{
    output_of("g++ -DCALI_DISABLE -Dmain=other -I'%s/include' -c '%s/classes.cpp' -o off.o",
              SOURCE_DIRECTORY, PROGRAMS);
    build("g++ off.o", "classes.cpp");
    json_t *profile = record_run("-- ./program");
    expect_visits(profile, "loops/steps/body", 4);
    expect_visits(profile, "3", 1);
    expect_async_events(profile);
}

DEFINE_TEST(manager_and_region_profile)
{
    build("g++ -std=c++11", "manager.cpp");
    const char *out = run_program("")->out.text->str;
    expect_match(out, "^error 1: .*runtime-reprot");
    expect_match(out, "^check: .*nonsense");
    expect_match(out, "^sound: \\[\\]$");
    expect_match(out, "^recipe runtime-report: \\w");
    expect_match(out, "^added 10 mine 7$");
    expect_visits(report("out.cali"), "work", 5);

    expect_match(
        run_program("channels")->out.text->str,
        "\\Acheck: own needs an output\ndescribed: Ours\nchannels 3\nerror 0\nunknown 1\n");
    expect_match(read_file("report.txt", NULL), "visits *\nwork .* 1 *$");
    expect_match(read_file("own.txt", NULL), "path=work,visits=21$");
    expect_visits(report("profile.cali"), "work", 321);
    expect_visits(report("parsed.cali"), "work", 320);

    const Child *times = run_program("regions");
    EXPECT_BETWEEN(told(times, "inclusive.sleep"), 19 * MS, told(times, "inclusive.steps"));
    EXPECT_EQUAL(told(times, "inclusive.sleep"), told(times, "exclusive.sleep"));
    EXPECT_EQUAL(told(times, "exclusive.all"), told(times, "inclusive.steps"));
    EXPECT_EQUAL(told(times, "inclusive.all"), told(times, "inclusive.steps"));
    EXPECT_EQUAL(told(times, "loops.all"), told(times, "inclusive.steps"));
    EXPECT_AT_LEAST(told(times, "inclusive.elapsed"), 20 * MS);
    EXPECT_EQUAL(told(times, "other.sleep"), told(times, "inclusive.sleep"));
    EXPECT_EQUAL(told(times, "cleared.all") + told(times, "cleared.elapsed"), 0);
    EXPECT(!matches(times->out.text->str, "^(inclusive.(before|after)|loops.sleep|cleared.sleep)"));
}

DEFINE_TEST(fortran)
{
    build("gfortran -std=f2008 -fopenmp", "module.f90");
    const Child *program = run_program("");
    expect_match(program->out.text->str, "^before: \\[\\]\nerror: .*runtime-reprot");
    EXPECT_AT_LEAST(told(program, "nap"), 19000);
    EXPECT_EQUAL(told(program, "all"), told(program, "nap"));
    EXPECT_AT_LEAST(told(program, "elapsed"), 20000);

    json_t *profile = report("out.cali");
    expect_healthy(profile);
    expect_visits(profile, "setup/padded", 1);
    EXPECT_EQUAL(query_file_number("out.cali", "sum(sum#n)", "phase=setup, NOT region"), 1);
    EXPECT_EQUAL(query_file_number("out.cali", "sum(sum#n)", "comm.region=halo, solver=cg"), 4);
    EXPECT_EQUAL(query_file_number("out.cali", "sum(sum#b)", "loop=steps"), 10);
    expect_visits(profile, "1", 1);
    expect_visits(profile, "2/scope", 1);
    expect_visits(profile, "x", 500);
    expect_visits(profile, "xx", 500);
    expect_global("cells=-64");
    expect_global("step=0.5");
    expect_global("case=padded");
}

DEFINE_TEST(openmp_threads_are_kept_apart)
{
    build("g++ -std=c++11 -fopenmp", "timers.cpp");
    const Child *program = run_program("");
    const char *out = program->out.text->str;
    EXPECT_EQUAL(told(program, "right"), 4);
    EXPECT_EQUAL(told(program, "all"), 10);
    expect_match(out, "^ +10 .* work\n( +[1-4] .* thread \\d+\n){4}'once' was started too often");
    EXPECT_EQUAL(told(program, "once"), 1);
    expect_match(program->err.text->str, "\\Acali-bpf: timer 'once' was started too often.*\n\\z");
    expect_match(out, "^region=here$");
    EXPECT_EQUAL(told(program, "marked"), 3);
    EXPECT_EQUAL(told(program, "reset"), 0);
}

DEFINE_TEST(timers_need_a_define)
{
    const char *compile = text_of("%s " WARNINGS " -I'%s/include' '%s/switched.c' -o program",
                                  (const char *)*state, SOURCE_DIRECTORY, PROGRAMS);
    output_of("%s", compile);
    assert_string_equal(output_of("./program"), "evaluated 0, active 0, found 0, count 0\n");
    output_of("%s -DCALI_BPF_SELF_PROFILE -x none '%s' -pthread -ldl", compile, STATIC_LIBRARY);
    expect_match(output_of("./program"),
                 "^evaluated 1, active 1, found 1, count 1\n.*System.*\n.* first\n.*\nNo timer");
}

DEFINE_TEST(example_follows_its_measurements)
{
    output_of("gcc -O2 -I'%1$s/include' '%1$s/docs/examples/adapt.c' '%2$s' -pthread -ldl -o adapt",
              SOURCE_DIRECTORY, STATIC_LIBRARY);
    /* It goes by CPU time, and at this length the two are ten times apart. */
    expect_match(output_of("./adapt 10000"), "^ +5 .* insertion sort\n +95 .* qsort\nChose qsort");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(links_by_hand, "-L" PREFIX "/lib64 -lcaliper"),
        CASE(links_by_hand, "-L" PREFIX "/lib -lcaliper-mpi -lcaliper -lcaliper -fuse-ld=lld"),
        CASE(links_by_hand, "-L" PREFIX "/lib -lcaliper -fuse-ld=mold"),
        CASE(links_by_hand, PREFIX "/lib/libcaliper.so"),
        CASE(links_by_cmake, "-DLANGUAGE=C -DSOURCE=plain.c"),
        CASE(links_by_cmake, "-DLANGUAGE=Fortran -DSOURCE=module.f90"),
        TEST(cmake_brings_adiak_along),
        TEST(tracked_memory),
        CASE(classes, "g++ -std=c++11 -fno-elide-constructors"),
        CASE(classes, "clang++ -std=c++20 -O1"),
        CASE(classes_compile_away, "classes.cpp"),
        CASE(classes_compile_away, "manager.cpp"),
        TEST(disabled_file_leaves_the_others_alone),
        TEST(manager_and_region_profile),
        TEST(fortran),
        TEST(openmp_threads_are_kept_apart),
        CASE(timers_need_a_define, "gcc -std=c99"),
        CASE(timers_need_a_define, "clang++ -x c++ -std=c++11"),
        TEST(example_follows_its_measurements),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE | MOSTLY_WITHOUT_BPF);
}
