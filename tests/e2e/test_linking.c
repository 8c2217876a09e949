/* However a program was linked, the probes are found, and the right bytes are touched. */
#include "tests/e2e/harness.h"

#define TARGET_SOURCES SOURCE_DIRECTORY "/tests/e2e/targets"

static void build(const char *command, const char *source)
{
    need_program(text_of("%.*s", (int)strcspn(command, " "), command));
    static const char *const linkers[] = {"bfd", "gold", "lld", "mold"};
    for (size_t i = 0; i < G_N_ELEMENTS(linkers); i++)
        if (strstr(command, text_of("-fuse-ld=%s", linkers[i])))
            need_program(text_of("ld.%s", linkers[i]));
    output_of("%s -I'%s/include' '%s' '%s' -pthread -ldl -o program", command, SOURCE_DIRECTORY,
              source, STATIC_LIBRARY);
}

DEFINE_TEST(attaches)
{
    build(*state, TARGET_SOURCES "/linked.c");
    json_t *profile = record_rest(start("./program"), "");
    expect_visits(profile, "main", 1);
    expect_visits(profile, "main/step", 1000);
    expect_healthy(profile);
}

DEFINE_TEST(static_program_under_run)
{
    build("gcc -O2 -static", TARGET_SOURCES "/outside_main.c");
    json_t *profile = record_run("-- ./program");
    expect_visits(profile, "earliest", 1);
    expect_visits(profile, "destructor", 1);
    expect_healthy(profile);
}

/* The plug-in's copy of the library finds the host's through the host's notes. */
DEFINE_TEST(plugin_nests_in_its_host)
{
    static const char *const sources[] = {"steps_marks.c", "steps_process.c"};
    const char *command = *state;
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++)
        command = text_of("%s '%s/%s'", command, TARGET_SOURCES, sources[i]);
    build(text_of("%s -D_GNU_SOURCE", command), TARGET_SOURCES "/puppet.c");
    bring("alpha.so");
    json_t *profile = record_run("-- ./program in host { load ./alpha.so call 10 }");
    expect_visits(profile, "host/alpha/inner", 10);
    expect_healthy(profile);
}

#define MANY_MARKS 1000

static int count_probe_sites(const char *file)
{
    need_program("readelf");
    g_auto(GStrv) parts = g_strsplit(output_of("readelf -n %s", file), "Provider: cali", -1);
    return (int)g_strv_length(parts) - 1;
}

/* Attaching takes time by the probe site, so their number must not grow with the marks. */
DEFINE_TEST(thousands_of_marks_share_a_few_probes)
{
    g_autoptr(GString) source = g_string_new("#include <caliper/cali.h>\n");
    for (int i = 0; i < MANY_MARKS; i++)
        g_string_append_printf(
            source, "void f%d(void) { CALI_MARK_FUNCTION_BEGIN; CALI_MARK_FUNCTION_END; }\n", i);
    g_string_append(source, "int main(void) {\n");
    for (int i = 0; i < MANY_MARKS; i++)
        g_string_append_printf(source, "f%d();\n", i);
    g_string_append(source, "}\n");
    write_file("many.c", source->str, source->len);
    build("clang -O0", "many.c");

    EXPECT_EQUAL(count_probe_sites("program"), count_probe_sites("puppet"));
    json_t *profile = record_run("-- ./program");
    EXPECT_EQUAL(n_regions(profile), MANY_MARKS);
    expect_healthy(profile);
}

#define COLLECTED "-ffunction-sections -fdata-sections -Wl,--gc-sections"

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(attaches, "gcc -O0 -fuse-ld=bfd -no-pie"),
        CASE(attaches, "gcc -O2 -fuse-ld=bfd -s -flto " COLLECTED),
        CASE(attaches, "gcc -O2 -fuse-ld=bfd -static -s"),
        CASE(attaches, "gcc -O2 -fuse-ld=bfd -static-pie"),
        CASE(attaches, "gcc -O2 -fuse-ld=gold"),
        CASE(attaches, "gcc -O2 -fuse-ld=gold -no-pie -s " COLLECTED),
        CASE(attaches, "clang -O2 -fuse-ld=lld"),
        CASE(attaches, "clang -O2 -fuse-ld=lld -s -flto " COLLECTED),
        CASE(attaches, "clang -O2 -fuse-ld=lld -static"),
        CASE(attaches, "gcc -O2 -fuse-ld=mold"),
        CASE(attaches, "gcc -O2 -fuse-ld=mold -no-pie -s " COLLECTED),
        CASE(plugin_nests_in_its_host, "gcc -fuse-ld=gold"),
        CASE(plugin_nests_in_its_host, "gcc -fuse-ld=lld"),
        CASE(plugin_nests_in_its_host, "gcc -fuse-ld=mold"),
        TEST(static_program_under_run),
        TEST(thousands_of_marks_share_a_few_probes),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
