/* <caliper/cali.h> under each compiler and standard, and the notes that it leaves. No privilege. */
#include "tests/e2e/harness.h"

#define WARNINGS "-Wall -Wextra -Wpedantic -Werror"

static void build_and_run(const char *compiler, const char *options, const char *libraries)
{
    need_program(text_of("%.*s", (int)strcspn(compiler, " "), compiler));
    output_of("%1$s %2$s " WARNINGS " -I'%3$s/include' '%3$s/tests/e2e/targets/hygiene.c' -x none"
              " %4$s -o hygiene",
              compiler, options, SOURCE_DIRECTORY, libraries);
    output_of("./hygiene");
}

DEFINE_TEST(clean_and_right)
{
    build_and_run(*state, "-O0", "'" STATIC_LIBRARY "' -pthread -ldl");
    build_and_run(*state, "-O2", "'" STATIC_LIBRARY "' -pthread -ldl");
}

DEFINE_TEST(compiled_away)
{
    build_and_run(*state, "-O0 -DCALI_DISABLE", "");
    need_program("readelf");
    EXPECT(!matches(output_of("readelf --wide --notes --syms hygiene"), "stapsdt|cali[_-]"));
}

DEFINE_TEST(standard_notes)
{
    need_program("readelf");
    const char *notes = output_of("readelf -n puppet");
    static const char *const probes[] = {"begin", "end"};
    for (size_t i = 0; i < G_N_ELEMENTS(probes); i++)
        expect_match(notes, text_of("Provider: cali\n +Name: %s\n.*Semaphore: 0x0*[1-9a-f].*\n"
                                    " +Arguments:( -?8@%%?\\w+)+$",
                                    probes[i]));
}

/* Other tracers tell a begin from an end only by where it is. */
DEFINE_TEST(no_linker_merges_two_probes)
{
    need_program("readelf");
    need_program("ld.lld");
    build_and_run("gcc",
                  "-O2 -ffunction-sections -fuse-ld=lld -Wl,--icf=all -D_GNU_SOURCE "
                  "-I'" SOURCE_DIRECTORY "' '" SOURCE_DIRECTORY "/usdt/probes.c'",
                  "'" STATIC_LIBRARY "' -pthread -ldl");
    const char *notes = output_of("readelf -n hygiene");
    expect_match(notes, "(?s)Name: begin\n.*Name: end\n");
    EXPECT(!matches(notes, "(?s)(Location: 0x\\w+,).*\\1"));
}

DEFINE_TEST(library_needs_only_libc)
{
    need_program("readelf");
    EXPECT(!matches(output_of("readelf -d '%s'", SHARED_LIBRARY),
                    "NEEDED.*\\[(?!libc\\.|ld-|libpthread\\.|libdl\\.)"));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(clean_and_right, "gcc -std=c99"),
        CASE(clean_and_right, "gcc -std=c11"),
        CASE(clean_and_right, "gcc -std=c17"),
        CASE(clean_and_right, "clang -std=c99"),
        CASE(clean_and_right, "clang -std=c11"),
        CASE(clean_and_right, "clang -std=c17"),
        CASE(clean_and_right, "g++ -x c++ -std=c++11"),
        CASE(clean_and_right, "g++ -x c++ -std=c++14"),
        CASE(clean_and_right, "g++ -x c++ -std=c++17"),
        CASE(clean_and_right, "g++ -x c++ -std=c++20"),
        CASE(clean_and_right, "clang++ -x c++ -std=c++11"),
        CASE(clean_and_right, "clang++ -x c++ -std=c++14"),
        CASE(clean_and_right, "clang++ -x c++ -std=c++17"),
        CASE(clean_and_right, "clang++ -x c++ -std=c++20"),
        CASE(compiled_away, "gcc -std=c99"),
        CASE(compiled_away, "clang -std=c99"),
        CASE(compiled_away, "g++ -x c++ -std=c++11"),
        CASE(compiled_away, "clang++ -x c++ -std=c++20"),
        TEST(standard_notes),
        TEST(no_linker_merges_two_probes),
        TEST(library_needs_only_libc),
    };
    return RUN_TESTS(tests, NEEDS_NOTHING);
}
