/*
 * What the end-to-end tests stand on. Each test runs in a scratch directory of its own, which holds
 * its own copy of the puppet (targets/puppet.h): probes are placed by file, so tests that run at
 * the same time never see each other's. The harness owns whatever these functions return, and ends
 * the test's processes after it. Command lines are printf formats, split as a shell would.
 *
 * A test program takes patterns of the cases to run:  test-counting 'nested*' threads
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <jansson.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define US INT64_C(1000)
#define MS INT64_C(1000000)

/* ---- Tests (harness.c) ---- */

int set_up(void **state);
int set_up_direct(void **state);
int tear_down(void **state);

// clang-format off
#define TEST(test) {#test, test, set_up, tear_down, NULL}
/* `text` is the test's *state. */
#define CASE(test, text) {#test ": " text, test, set_up, tear_down, (void *)(text)}
/* Left out when in_process(), as are the direct variants. */
#define BPF_ONLY(test) {#test " (bpf)", test, set_up, tear_down, NULL}
/* For what touches the whole machine: left out unless emulated(). */
#define GUEST_CASE(test, text) {#test " (guest): " text, test, set_up, tear_down, (void *)(text)}
#define BOTH_MODES(test) TEST(test), {#test " (direct)", test, set_up_direct, tear_down, NULL}
#define CASE_IN_BOTH_MODES(test, text)                                                             \
    CASE(test, text), {#test " (direct): " text, test, set_up_direct, tear_down, (void *)(text)}
// clang-format on
#define DEFINE_TEST(name) static void name(void **state G_GNUC_UNUSED)

enum {
    NEEDS_NOTHING = 0,
    NEEDS_PRIVILEGE = 1,
    NEEDS_MOUNT_NAMESPACE = 2 | NEEDS_PRIVILEGE,
    NEEDS_PID_NAMESPACE = 4 | NEEDS_MOUNT_NAMESPACE, /* the tests are its process 1 */
    /* Else a build without BPF skips a program that needs privilege. Its other cases call need_bpf.
     */
    MOSTLY_WITHOUT_BPF = 8,
};

/* Gives the exit status. Exits with 77 if a need can't be met, and with 1 if a pattern matches no
 * case. */
int run_cases(const struct CMUnitTest *tests, size_t n_tests, char **patterns, int needs);
#define RUN_TESTS(tests, needs) ((void)argc, run_cases(tests, G_N_ELEMENTS(tests), argv + 1, needs))

/* Fails the test, after showing what its commands printed. */
_Noreturn G_GNUC_PRINTF(1, 2) void fail_test(const char *format, ...);
#define CHECK(condition, ...) ((condition) ? (void)0 : fail_test(__VA_ARGS__))
#define MUST(call) CHECK(call, "%s:%d: %s: %s", __FILE__, __LINE__, #call, g_strerror(errno))
#define EXPECT(condition) CHECK(condition, "%s:%d: not so: %s", __FILE__, __LINE__, #condition)
#define EXPECT_BETWEEN(value, low, high)                                                           \
    expect_between(__FILE__ ":" G_STRINGIFY(__LINE__) ": " #value, value, low, high)
#define EXPECT_EQUAL(value, expected) EXPECT_BETWEEN(value, expected, expected)
#define EXPECT_AT_LEAST(value, low) EXPECT_BETWEEN(value, low, INT64_MAX)
#define EXPECT_AT_MOST(value, high) EXPECT_BETWEEN(value, INT64_MIN, high)
void expect_between(const char *what, int64_t value, int64_t low, int64_t high);
/* Patterns are regular expressions, in which case is ignored and ^ and $ go by line. */
gboolean matches(const char *text, const char *pattern);
void expect_match(const char *text, const char *pattern);

/* A failure if CI is "true". */
void skip_test(const char *reason);
void need_program(const char *name);
void need_bpf(void);

/* In a software-emulated guest, where nothing can be said of times. */
gboolean emulated(void);
int scaled(int usual, int when_emulated);
const char *marks_mode(void);
/* Whether the tests are of the in-process collector: CALI_BPF_TEST_COLLECTOR=in-process. */
gboolean in_process(void);
/* So much `work` that a new process must be selected before its start-up window is over. Keep it
 * above WINDOW_ENDS_AFTER of usdt/process.c. */
int past_the_window(void);

/* For what no pipe can tell, such as a checkpoint. Fails the test if it never comes true. */
#define POLL_UNTIL(condition)                                                                      \
    for (const int64_t since_us_ = g_get_monotonic_time(); !(condition);)                          \
    nap(since_us_, #condition)
void nap(int64_t since_us, const char *what);
void check_patience(int64_t since_us, const char *what);

/* `release` is called when the test is over, the latest first. */
void *keep(void *thing, GDestroyNotify release);
G_GNUC_PRINTF(1, 2) char *text_of(const char *format, ...);
#define FORMATTED(format)                                                                          \
    ({                                                                                             \
        va_list arguments_;                                                                        \
        va_start(arguments_, format);                                                              \
        char *text_ = keep(g_strdup_vprintf(format, arguments_), g_free);                          \
        va_end(arguments_);                                                                        \
        text_;                                                                                     \
    })
void set_variable(const char *name, const char *value);

char *read_file(const char *path, size_t *size);
void write_file(const char *path, const void *bytes, size_t size);
void copy_file(const char *from, const char *to);
/* Copies a file of targets/, as built, into the scratch directory. */
void bring(const char *target);
/* The same for libcali-usdt-shared, which the test's processes then load. */
void bring_shared_library(void);
/* The build tree may be closed to OTHER_USER. This gives them the scratch directory, with the
 * command in bin/ and the collector and all that goes with it in lib/. */
void install_for_other_user(void);
/* FALSE if the kernel lacks the file system. Needs NEEDS_MOUNT_NAMESPACE. */
gboolean mount_at(const char *directory, const char *type, const char *options);

/* ---- Processes (children.c) ---- */

typedef struct {
    GString *text;
    size_t awaited; /* await_text looks from here on */
    int fd;
} Stream;

typedef struct {
    const char *command;
    pid_t pid;
    int pidfd; /* -1 once it has been waited for */
    int input;
    Stream out, err;
    int status; /* as a shell gives it */
} Child;

typedef struct {
    gboolean (*prepare)(void); /* in the child, before exec */
    uint64_t namespaces;       /* CLONE_NEW... */
    pid_t pid;                 /* the one that it is to have */
    gboolean terminal;         /* all of its output is then in `err` */
} Launch;

/* `launch` may be NULL. "cali-bpf" is the one just built. */
G_GNUC_PRINTF(2, 3) Child *spawn(const Launch *launch, const char *format, ...);
int finish(Child *child);
void expect_exit(Child *child, int status);
gboolean is_running(const Child *child);
void await_text(Child *child, Stream *stream, const char *text);
/* The same, but FALSE if the child ends first. */
gboolean text_comes(Child *child, Stream *stream, const char *text);
void type_into(const Child *child, const char *text);
/* Runs a command that must succeed, and gives its output. */
G_GNUC_PRINTF(1, 2) const char *output_of(const char *format, ...);
/* The child ends with `status`, having printed one line, which matches. */
void expect_refusal(Child *child, int status, const char *pattern);
void show_children(void);
void end_children(void);

#define OTHER_USER 54321
#define OTHER_GROUP 54322
gboolean become_other_user(void);
gboolean mount_own_proc(void);

/* Starts a puppet, and waits for its first `pause`. */
G_GNUC_PRINTF(1, 2) Child *start(const char *format, ...);
Child *await_pause(Child *puppet);
void resume(const Child *puppet);
/* Resumes it, and waits for its next `pause`. */
void advance(Child *puppet);
/* The number in the last line "KEY NUMBER" that it has printed. */
int64_t told(const Child *puppet, const char *key);
/* Of the process that last did `show-semaphores`. */
int semaphore(const Child *puppet, int index);
void await_no_semaphores(const Child *puppet);
int64_t status_kb(pid_t pid, const char *field);

/* ---- Recordings (recording.c) ---- */

/* Each takes the test's --marks mode, and writes out.cali unless given -o. */
G_GNUC_PRINTF(2, 3) Child *spawn_recorder(const Launch *launch, const char *format, ...);
Child *await_recording(Child *recorder);
G_GNUC_PRINTF(1, 2) Child *attach(const char *format, ...);
/* The report of out.cali, once the recorder has ended by itself, or on SIGINT. */
json_t *collect(Child *recorder);
json_t *stop(Child *recorder);
/* The whole of a successful `run`, with its options, "--" and its command. */
G_GNUC_PRINTF(1, 2) json_t *record_run(const char *format, ...);
/* Attaches to a paused puppet, and lets it run to its end. If in_process(), the puppet starts a
 * ConfigManager instead, and the options are --trace and --group-by only. */
json_t *record_rest(Child *puppet, const char *options);

json_t *parse_json(const char *text);
G_GNUC_PRINTF(1, 2) json_t *report(const char *format, ...);
void show_last_report(void);
/* The rows of a report --by process or --by thread that have this "pid" or "tid". */
json_t *rows_with(json_t *profile, const char *key, int64_t value);

/* Keys and paths have "/" between their parts. All of these fail if the thing is absent. */
json_t *member(json_t *object, const char *keys);
int64_t number(json_t *object, const char *keys);
const char *string(json_t *object, const char *keys);
json_t *region(json_t *profile, const char *path);
json_t *row_of_kind(json_t *profile, const char *kind);

const char *name_of(json_t *row);
int64_t n_regions(json_t *profile);
/* Over all rows of the path; 0 if there is none. */
int64_t visits(json_t *profile, const char *path);
int64_t loss(json_t *profile, const char *cause);
const char *remarks(json_t *profile);

void expect_visits(json_t *profile, const char *path, int64_t count);
/* What the puppet's `work COUNT` leaves below `parent`, which is "" or ends in "/". */
void expect_work(json_t *profile, const char *parent, int64_t count);
#define MARKS_PER_WORK INT64_C(6)
/* Complete, with no mark lost and no end mismatched. */
void expect_healthy(json_t *profile);
/* Healthy, with that work and nothing else. */
void expect_only_work(json_t *profile, int64_t count);
/* The program made this many marks: each was recorded, or is told of as made before the attach. */
void expect_accounted_for(json_t *profile, int64_t marks);
/* Waits for a checkpoint in out.cali that has so many visits of the path. */
json_t *await_checkpoint(const char *path, int64_t count);

/* ---- CalQL on out.cali (queries.c) ---- */

G_GNUC_PRINTF(1, 2) json_t *query(const char *format, ...);
/* On the rows that any file has itself. */
json_t *query_file(const char *file, const char *text);
int64_t query_file_number(const char *file, const char *what, const char *where);
/* An aggregate of the records that match, added up over their contexts. */
int64_t query_number(const char *what, const char *where);
