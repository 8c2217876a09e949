/* Marked programs under the tools that check programs: valgrind, and the sanitizers. */
#include "tests/e2e/harness.h"

#define VALGRIND "valgrind -q --error-exitcode=9"

DEFINE_TEST(a_bystander_under_valgrind_notices_nothing)
{
    need_program("valgrind");
    bring("puppet-shared");
    bring_shared_library();
    Child *earlier = start(VALGRIND " ./%s work 1 pause work 5000", (char *)*state);
    Child *target = start("./%s pause work 10", (char *)*state);
    Child *recorder = attach("-p %d", target->pid);
    output_of(VALGRIND " ./%s work 5000 threads 1 { work 1 }", (char *)*state);
    expect_match(
        output_of("env CALI_CONFIG=detailed-report(output=stdout) valgrind -q ./%s work 5000",
                  (char *)*state),
        "work .* 5,000");
    resume(earlier);
    expect_exit(earlier, 0);
    resume(target);
    expect_only_work(collect(recorder), 10);
}

DEFINE_TEST(a_command_under_valgrind_runs_on_and_is_told_of)
{
    need_program("valgrind");
    json_t *profile = record_run("-- " VALGRIND " ./puppet work 5000");
    EXPECT_EQUAL(loss(profile, "emulated_programs"), 1);
    EXPECT_EQUAL(loss(profile, "unseen_programs"), 0);
    EXPECT(json_is_false(member(profile, "health/complete")));
    expect_match(remarks(profile), "--collector in-process");
    expect_only_work(record_run("--collector in-process -- valgrind -q ./puppet work 5000"), 5000);
}

DEFINE_TEST(so_is_a_child_of_a_target)
{
    need_program("valgrind");
    json_t *profile = record_rest(
        start("./puppet pause work 1 exec /usr/bin/env { valgrind -q ./puppet work 1 }"), "");
    expect_work(profile, "", 1);
    EXPECT_EQUAL(loss(profile, "emulated_programs"), 1);
}

DEFINE_TEST(attaching_to_one_is_refused)
{
    need_program("valgrind");
    Child *target = start(VALGRIND " ./puppet work 1 pause work 5000");
    expect_refusal(spawn_recorder(NULL, "attach -p %d", target->pid), 1, "emulator");
    resume(target);
    expect_exit(target, 0);
}

/* Old sanitizers cannot cope with the randomness of a new kernel's addresses. */
#define SANITIZED "setarch -R ./program"

static void build(const char *command)
{
    need_program(text_of("%.*s", (int)strcspn(command, " "), command));
    output_of(
        "%s -O1 -g -I'%s/include' '%s/tests/e2e/targets/sanitized.c' '%s' -pthread -ldl -o program",
        command, SOURCE_DIRECTORY, SOURCE_DIRECTORY, STATIC_LIBRARY);
}

DEFINE_TEST(a_sanitizer_finds_nothing_in_marks)
{
    build(*state);
    output_of(SANITIZED);
    json_t *profile = record_run("-- " SANITIZED);
    expect_visits(profile, "work", 40);
    expect_healthy(profile);
}

DEFINE_TEST(marks_hide_no_race)
{
    build("gcc -fsanitize=thread");
    Child *program = spawn(NULL, SANITIZED " race");
    expect_exit(program, 66);
    expect_match(program->err.text->str, "global 'racy'");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(a_bystander_under_valgrind_notices_nothing, "puppet"),
        CASE(a_bystander_under_valgrind_notices_nothing, "puppet-shared"),
        TEST(a_command_under_valgrind_runs_on_and_is_told_of),
        TEST(so_is_a_child_of_a_target),
        TEST(attaching_to_one_is_refused),
        CASE(a_sanitizer_finds_nothing_in_marks, "gcc -fsanitize=thread"),
        CASE(a_sanitizer_finds_nothing_in_marks, "clang -fsanitize=thread"),
        CASE(a_sanitizer_finds_nothing_in_marks, "clang -fsanitize=memory"),
        TEST(marks_hide_no_race),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
