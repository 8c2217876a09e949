/* A program without races or leaks has no sanitizer report any while the collector records it. */
#include "tests/e2e/harness.h"

static void expect_clean(const char *way, const char *recipe)
{
    Child *child = spawn(NULL, "setarch -R %s ./threaded %s", way, recipe);
    expect_exit(child, 0);
    EXPECT(!strstr(child->err.text->str, "Sanitizer"));
    expect_visits(report("out.cali"), "thread/step", 4800);
    expect_healthy(report("out.cali"));
    output_of("sh -c 'rm *.cali'");
}

static void expect_clean_in_every_way(void)
{
    expect_clean("env CALI_CONFIG='runtime-profile(output=out.cali,cpu_times),runtime-report'", "");
    expect_clean("env CALI_CONFIG='event-trace(output=out.cali)'", "");
    expect_clean("env", "'runtime-profile(output=out.cali),runtime-report'");
    expect_clean(CALI_BPF_COMMAND " run --collector in-process --trace -o out.cali --", "");
}

DEFINE_TEST(program_built_with_the_sanitizer)
{
    need_program(*state);
    output_of("%s -O1 -g -fsanitize=thread -I" SOURCE_DIRECTORY "/include " SOURCE_DIRECTORY
              "/tests/collector/threaded.c " STATIC_LIBRARY " -pthread -ldl -o threaded",
              (char *)*state);
    expect_clean_in_every_way();
}

DEFINE_TEST(a_manager_that_lives_to_the_end_is_no_leak)
{
    const char *source = "#include <caliper/cali-manager.h>\n"
                         "#include <caliper/cali.h>\n"
                         "cali_ConfigManager manager;\n"
                         "int main(void) {\n"
                         "    cali_ConfigManager_new(&manager);\n"
                         "    cali_ConfigManager_add(&manager, \"spot(output=out.cali)\");\n"
                         "    cali_ConfigManager_start(&manager);\n"
                         "    CALI_MARK_BEGIN(\"work\");\n"
                         "    CALI_MARK_END(\"work\");\n"
                         "    cali_ConfigManager_flush(&manager);\n"
                         "}\n";
    write_file("kept.c", source, strlen(source));
    need_program("gcc");
    output_of("gcc -fsanitize=leak -I" SOURCE_DIRECTORY "/include kept.c " STATIC_LIBRARY
              " -pthread -ldl -o kept");
    expect_exit(spawn(NULL, "setarch -R ./kept"), 0);
    expect_visits(report("out.cali"), "work", 1);
}

/* CALI_BPF_THREADS_BUILD names a build with CALI_BPF_SANITIZE_THREADS, in which the library, the
 * collector and the writer have the sanitizer too. */
DEFINE_TEST(all_of_one_build)
{
    const char *build = g_getenv("CALI_BPF_THREADS_BUILD");
    if (build) {
        copy_file(text_of("%s/tests/targets/threaded", build), "threaded");
        set_variable("CALI_BPF_COLLECTOR_FILE", text_of("%s/lib/libcali-collector.so", build));
    } else {
        bring("threaded");
    }
    expect_clean_in_every_way();
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(program_built_with_the_sanitizer, "gcc"),
        CASE(program_built_with_the_sanitizer, "clang"),
        TEST(a_manager_that_lives_to_the_end_is_no_leak),
        TEST(all_of_one_build),
    };
    return RUN_TESTS(tests, NEEDS_NOTHING);
}
