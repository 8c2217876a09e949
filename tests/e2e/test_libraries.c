/* Marks in libraries that come and go, and several copies of libcali-usdt in one process. */
#include "tests/e2e/harness.h"

typedef struct {
    const char *host, *alpha, *omega;
} Modules;

/* `state` is such as "puppet *-shared.so": the host, and which build of the plug-ins. */
static Modules bring_modules(const char *state)
{
    const char *suffix = strchr(state, ' ') + 2;
    const Modules modules = {text_of("%.*s", (int)strcspn(state, " "), state),
                             text_of("alpha%s", suffix), text_of("omega%s", suffix)};
    bring(modules.host);
    bring(modules.alpha);
    bring(modules.omega);
    bring_shared_library();
    return modules;
}

static const char *comings_and_goings(const Modules *modules)
{
    return text_of("load ./%1$s call 100 unload load ./%2$s call 2000 unload load ./%1$s call 3",
                   modules->alpha, modules->omega);
}

static void expect_plugins(json_t *profile, const char *parent)
{
    expect_visits(profile, text_of("%salpha", parent), 103);
    expect_visits(profile, text_of("%salpha/inner", parent), 103);
    expect_visits(profile, text_of("%somega", parent), 2000);
    expect_visits(profile, text_of("%somega/inner", parent), 2000);
    expect_visits(profile, text_of("%salpha loaded", parent), 2);
    expect_visits(profile, text_of("%somega loaded", parent), 1);
    expect_healthy(profile);
}

DEFINE_TEST(loaded_after_the_attach)
{
    const Modules modules = bring_modules(*state);
    json_t *profile = record_rest(
        start("./%s in host { pause %s } work 5", modules.host, comings_and_goings(&modules)), "");
    expect_plugins(profile, "host/");
    expect_work(profile, "", 5);
    EXPECT_EQUAL(n_regions(profile), 10);
}

DEFINE_TEST(loaded_before_the_attach)
{
    const Modules modules = bring_modules(*state);
    json_t *profile = record_rest(start("./%s load ./%s call 9 pause call 100 threads 2 { call 1 }",
                                        modules.host, modules.alpha),
                                  "");
    expect_visits(profile, "alpha/inner", 102);
    EXPECT_EQUAL(n_regions(profile), 2);
    expect_healthy(profile);
}

DEFINE_TEST(only_the_plugins_mark)
{
    const Modules modules = bring_modules(*state);
    json_t *profile = record_run("-- ./%s %s", modules.host, comings_and_goings(&modules));
    expect_plugins(profile, "");
    EXPECT_EQUAL(n_regions(profile), 6);
}

DEFINE_TEST(two_plugins_at_once)
{
    const Modules modules = bring_modules(*state);
    json_t *profile = record_rest(start("./%s load ./%s pause call 10 load ./%s call 200",
                                        modules.host, modules.alpha, modules.omega),
                                  "");
    expect_visits(profile, "alpha/inner", 10);
    expect_visits(profile, "omega/inner", 200);
    expect_visits(profile, "omega loaded", 1);
    expect_healthy(profile);
}

DEFINE_TEST(shared_library)
{
    bring("puppet-shared");
    bring_shared_library();
    expect_only_work(record_run("-- ./puppet-shared work 100 threads 2 { work 1000 }"), 2100);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE_IN_BOTH_MODES(loaded_after_the_attach, "puppet *.so"),
        CASE(loaded_after_the_attach, "puppet *-shared.so"),
        CASE(loaded_after_the_attach, "puppet-shared *-shared.so"),
        CASE(loaded_after_the_attach, "puppet-shared *.so"),
        CASE(loaded_before_the_attach, "puppet *.so"),
        CASE(loaded_before_the_attach, "puppet-unmarked *.so"),
        CASE(loaded_before_the_attach, "puppet-unmarked *-shared.so"),
        CASE(only_the_plugins_mark, "puppet-unmarked *.so"),
        CASE(only_the_plugins_mark, "puppet-unmarked *-shared.so"),
        CASE(two_plugins_at_once, "puppet-unmarked *.so"),
        TEST(shared_library),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
