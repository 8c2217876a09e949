/* A program with no marks loads marked plug-ins as it would any others. */
#include "tests/e2e/harness.h"

static Child *run_alone(const char *arguments)
{
    Child *host = spawn(NULL, "./plugin-host %s", arguments);
    expect_exit(host, 0);
    return host;
}

static void bring_copies(int count)
{
    bring("plugin-host");
    bring("alpha.so");
    bring("omega.so");
    for (int i = 0; i < count; i++)
        copy_file("alpha.so", text_of("%d.so", i));
}

DEFINE_TEST(reloads_leave_nothing_behind)
{
    bring_copies(0);
    const Child *host = run_alone(text_of("reload ./alpha.so %d", scaled(2000, 100)));
    EXPECT_AT_MOST(told(host, "late-pages"), told(host, "early-pages") + 64);
}

/* More than there is static TLS for. */
DEFINE_TEST(reloads_are_counted)
{
    bring_copies(0);
    json_t *profile = record_run("-- ./plugin-host reload ./alpha.so 100");
    expect_visits(profile, "alpha loaded", 100);
    expect_visits(profile, "alpha/inner", 200);
    expect_healthy(profile);
}

DEFINE_TEST(hundreds_load_and_unload)
{
    bring_copies(300);
    EXPECT_EQUAL(told(run_alone("many 300"), "still-loaded"), 0);
}

DEFINE_TEST(and_are_counted)
{
    const int count = scaled(80, 10);
    bring_copies(count);
    json_t *profile = record_run("-- ./plugin-host many %d", count);
    expect_visits(profile, "alpha/inner", INT64_C(2) * count);
    expect_healthy(profile);
}

DEFINE_TEST(in_namespaces_of_their_own)
{
    bring_copies(0);
    json_t *profile = record_run("-- ./plugin-host apart %s", (char *)*state);
    expect_visits(profile, "alpha/inner", 3000);
    expect_visits(profile, "omega/inner", 3000);
    expect_healthy(profile);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        BPF_ONLY(reloads_leave_nothing_behind),
        TEST(reloads_are_counted),
        BPF_ONLY(hundreds_load_and_unload),
        TEST(and_are_counted),
        CASE(in_namespaces_of_their_own, "./alpha.so +./omega.so"),
        CASE(in_namespaces_of_their_own, "+./alpha.so ./omega.so"),
        CASE(in_namespaces_of_their_own, "+./alpha.so +./omega.so"),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
