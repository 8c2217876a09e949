/* cali-bpf serve, with curl, promtool and Prometheus, all on loopback. */
#include "tests/e2e/harness.h"

#include <arpa/inet.h>
#include <stdio.h>

typedef struct {
    Child *child;
    int port;
} Server;

static int port_after(Child *child, const char *text)
{
    await_text(child, &child->err, text);
    const size_t at = child->err.awaited;
    await_text(child, &child->err, "\n");
    return (int)g_ascii_strtoll(child->err.text->str + at, NULL, 10);
}

G_GNUC_PRINTF(1, 2) static Server serve(const char *format, ...)
{
    Child *child = spawn(NULL, "cali-bpf serve --listen 0 %s", FORMATTED(format));
    return (Server){child, port_after(child, "metrics at http://127.0.0.1:")};
}

static const char *get(int port, const char *options, const char *path)
{
    return output_of("curl -q -s --noproxy '*' %s 'http://127.0.0.1:%d%s'", options, port, path);
}

static const char *scrape(Server server)
{
    return get(server.port, "--fail", "/metrics");
}

/* -1 if there is no such line. */
static double value_of(const char *text, const char *series)
{
    const char *start = text_of("\n%s ", series), *line = strstr(text, start);
    return line ? g_ascii_strtod(line + strlen(start), NULL) : -1;
}

static int64_t of_work(const char *text, const char *metric)
{
    return (int64_t)value_of(
        text, text_of("cali_bpf_%s{program=\"puppet\",path=\"work\",region=\"work\"}", metric));
}

static void expect_promtool_agrees(const char *text)
{
    write_file("scrape.txt", text, strlen(text));
    output_of("sh -c 'promtool check metrics <scrape.txt'");
}

static void expect_none_went_back(const char *before, const char *after)
{
    g_auto(GStrv) lines = g_strsplit(before, "\n", -1);
    for (char **line = lines; *line; line++) {
        char *gap = strrchr(*line, ' ');
        if (!gap || !matches(*line, "^\\w+_(total|bucket|sum|count)\\b"))
            continue;
        *gap = '\0';
        CHECK(value_of(after, *line) >= g_ascii_strtod(gap + 1, NULL), "%s fell from %s to %.9f",
              *line, gap + 1, value_of(after, *line));
    }
}

DEFINE_TEST(counts_are_exact_and_never_go_back)
{
    Child *target = start("./puppet pause repeat 100 { threads 2 { work 50 sleep 100 } "
                          "repeat 4 { fork { work 25 } } } pause");
    const Server server = serve("-p %d", target->pid);
    const char *before = scrape(server);
    resume(target);
    for (const int64_t since_us = g_get_monotonic_time();
         of_work(before, "region_calls_total") < 20000;) {
        const char *after = scrape(server);
        expect_none_went_back(before, after);
        before = after;
        check_patience(since_us, "all the calls");
    }
    resume(await_pause(target));
    expect_exit(target, 0);

    const char *last = scrape(server);
    expect_none_went_back(before, last);
    expect_promtool_agrees(last);
    EXPECT_EQUAL(of_work(last, "region_calls_total"), 20000);
    EXPECT_EQUAL(of_work(last, "region_duration_seconds_count"), 20000);
    EXPECT_EQUAL(of_work(last, "region_open"), 0);
    EXPECT_EQUAL((int64_t)value_of(last, "cali_bpf_marks_total"), 20000 * MARKS_PER_WORK);
    EXPECT(value_of(last, "cali_bpf_overhead_seconds_total") > 0);
    EXPECT(value_of(last, "cali_bpf_losses_total{cause=\"ring\"}") == 0);
    EXPECT(value_of(last, "process_resident_memory_bytes") > 0);
    kill(server.child->pid, SIGTERM);
    expect_exit(server.child, 0);
    EXPECT(!matches(output_of("ls"), "\\.cali"));
}

/* Summed over the label sets that match. */
static int64_t calls_of(const char *text, const char *pattern)
{
    int64_t sum = 0;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++)
        if (g_str_has_prefix(*line, "cali_bpf_region_calls_total") && matches(*line, pattern))
            sum += g_ascii_strtoll(strrchr(*line, ' '), NULL, 10);
    return sum;
}

/* The visits that have series of their own, and those that were lost for want of a path. */
static int64_t visits_accounted_for(const char *text)
{
    return calls_of(text, "^(?!.*overflow)") +
           (int64_t)value_of(text, "cali_bpf_losses_total{cause=\"paths\"}") / 2;
}

DEFINE_TEST(what_ends_past_the_limit_is_counted_once)
{
    Child *target = start("./puppet pause each-name 10 { fork { each-name 50 { } pause } } pause");
    const Server server = serve(
        "-p %d --max-paths 200 --max-threads 20 --max-regions 9999 --buckets none", target->pid);
    for (int i = 0; i < 10; i++) {
        advance(target);
        POLL_UNTIL(visits_accounted_for(scrape(server)) >= 50 + 51 * i);
    }
    advance(target);
    POLL_UNTIL(visits_accounted_for(scrape(server)) >= 510);
    const char *last = scrape(server);
    EXPECT(value_of(last, "cali_bpf_losses_total{cause=\"paths\"}") > 0);
    EXPECT_EQUAL(visits_accounted_for(last), 510);
}

DEFINE_TEST(a_program_past_the_limit_is_counted_once)
{
    for (int i = 0; i < 1040; i++)
        MUST(link("puppet", text_of("p%d", i)) == 0);
    MUST(link("puppet", "last") == 0);
    Child *target = start("./puppet pause exec /bin/sh { -c 'for p in p[0-9]*; do ./$p visit a 1; "
                          "done; ./last pause work 77 pause; ./puppet pause' }");
    const Server server = serve("-p %d --max-regions 9999 --buckets none", target->pid);
    advance(target);
    advance(target);
    POLL_UNTIL(calls_of(scrape(server), "path=\"work\"") == 77);
    advance(target);
    scrape(server); /* the ended process is collected between two looks */
    const char *last = scrape(server);
    EXPECT_EQUAL(calls_of(last, "path=\"work\""), 77);
}

/* The names are there to make each look long. */
DEFINE_TEST(a_process_that_is_briefer_than_a_look_keeps_its_names)
{
    Child *target = start("./puppet pause each-name 5000 { } pause "
                          "repeat 1000 { fork { work 1 } } pause");
    const Server server = serve("-p %d --max-regions 9999 --buckets none", target->pid);
    advance(target);
    resume(target);
    POLL_UNTIL(of_work(scrape(server), "region_calls_total") >= 1000);
    const char *last = scrape(server);
    EXPECT(!strstr(last, "(unreadable name)"));
    EXPECT(value_of(last, "cali_bpf_losses_total{cause=\"name_text\"}") == 0);
}

DEFINE_TEST(named_counters_are_served)
{
    Child *target = start("./puppet pause in talk { tell-pid a tell-pid b } pause");
    const Server server = serve("-p %d --counters syscalls,io,memory,minor-faults", target->pid);
    advance(target);
    POLL_UNTIL(matches(scrape(server), "_calls_total.*\"talk\"} 1$"));
    const char *text = scrape(server);
    expect_match(text, "_syscalls_total.*\"talk\",syscall=\"write\"} 2$");
    expect_match(text, "_writes_total.*\"talk\"} 2$");
    expect_promtool_agrees(text);
}

static size_t files_held(Server server, const char *glob)
{
    Child *find = spawn(NULL, "find /proc/%d/fd -lname '%s' -printf x", server.child->pid, glob);
    finish(find); /* it fails if a descriptor goes as it looks */
    return find->out.text->len;
}

DEFINE_TEST(deleted_programs_are_let_go)
{
    Child *target = start("./puppet pause repeat 40 { fork { exec /bin/sh "
                          "{ -c 'cp puppet new$$; ./new$$ pause; rm new$$' } } } pause");
    copy_file("puppet", "old");
    Child *survivor = start("./old pause visit late 7 pause");
    const Server server = serve("-p %d,%d", target->pid, survivor->pid);
    MUST(unlink("old") == 0);
    for (int i = 0; i < 40; i++) {
        advance(target);
        POLL_UNTIL(files_held(server, "*/new*[0-9]") > 0);
    }
    POLL_UNTIL(files_held(server, "*(deleted)") < 25);
    advance(survivor);
    POLL_UNTIL(matches(scrape(server), "calls_total.*\"late\"} 7$"));
}

static void close_socket(void *fd)
{
    close(GPOINTER_TO_INT(fd));
}

/* It sends this, and never reads. */
static void connect_stuck_client(Server server, const char *request)
{
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    keep(GINT_TO_POINTER(fd), close_socket);
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)server.port),
                                        .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    MUST(setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){1}, sizeof(int)) == 0);
    MUST(connect(fd, (const struct sockaddr *)&address, sizeof address) == 0);
    MUST(write(fd, request, strlen(request)) == (ssize_t)strlen(request));
}

DEFINE_TEST(stuck_clients_hold_nothing_up)
{
    Child *target = start("./puppet pause each-name 2000 { } pause fork { work 42 } pause");
    const Server server = serve("-p %d --max-regions 3000", target->pid);
    advance(target);
    POLL_UNTIL(strstr(scrape(server), "\"n1999\""));
    connect_stuck_client(server, "");
    connect_stuck_client(server, "GET /met");
    connect_stuck_client(server, "GET /metrics HTTP/1.0\r\n\r\n"); /* more than a socket holds */
    advance(target);
    POLL_UNTIL(of_work(get(server.port, "--compressed", "/metrics"), "region_calls_total") == 42);
    kill(server.child->pid, SIGINT);
    expect_exit(server.child, 0);
}

DEFINE_TEST(routes_and_refusals)
{
    const pid_t pid = start("./puppet pause")->pid;
    const Server server = serve("-p %d", pid);
    expect_match(get(server.port, "-I", "/metrics"),
                 "^content-type: text/plain; version=0\\.0\\.4");
    expect_match(get(server.port, "-I --compressed", "/metrics"), "^content-encoding: gzip");
    expect_match(get(server.port, "-i", "/"), "(?s) 200 .*/metrics");
    expect_match(get(server.port, "-i", "/other"), " 404 ");
    expect_match(get(server.port, "-i -d x", "/metrics"), " 405 ");
    expect_refusal(spawn(NULL, "cali-bpf serve -p %d --listen 127.0.0.1:%d", pid, server.port), 1,
                   "cannot listen on 127.0.0.1:.*in use");
    expect_refusal(spawn(NULL, "cali-bpf serve -p %d --listen 0 --record-dir absent", pid), 1,
                   "absent");
    const char *const wrong[][2] = {
        {"--listen 70000", "--listen takes"},
        {"--listen localhost", "--listen takes"},
        {"--listen ''", "--listen takes"},
        {"--buckets 2,1", "rising"},
        {"--max-regions 0", "--max-regions takes"},
        {"--record-keep 3", "--record-dir"},
        {"--record-dir . --record-interval 1m", "seconds"},
        {"--group-by a.b --group-by a_b", "group_a_b"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
        expect_refusal(spawn(NULL, "cali-bpf serve -p %d %s", pid, wrong[i][0]), 2, wrong[i][1]);
    expect_refusal(spawn(NULL, "cali-bpf serve"), 2, "exactly one");
}

static GStrv recordings(void)
{
    const char *list = output_of("find kept -name '*Z.cali.gz'");
    return keep(g_strsplit(g_strchomp(text_of("%s", list)), "\n", -1), (GDestroyNotify)g_strfreev);
}

DEFINE_TEST(recordings_add_up_and_rotate)
{
    MUST(mkdir("kept", 0755) == 0);
    write_file("kept/mine.cali.gz", "", 0);
    Child *target = start("./puppet begin main pause work 100 pause work 23 pause");
    const Server server =
        serve("-p %d --record-dir kept --record-interval 0.05 --record-keep 9999", target->pid);
    advance(target);
    const guint so_far = g_strv_length(recordings());
    POLL_UNTIL(g_strv_length(recordings()) >= so_far + 3);
    advance(target);
    kill(server.child->pid, SIGTERM);
    expect_exit(server.child, 0);
    int64_t total = 0, busy_files = 0;
    for (char **file = recordings(); *file; file++) {
        json_t *interval = report("%s", *file);
        expect_healthy(interval);
        total += visits(interval, "main/work");
        busy_files += visits(interval, "main/work") > 0;
    }
    EXPECT_EQUAL(total, 123);
    EXPECT_AT_LEAST(busy_files, 2);
    json_t *merged = report("%s", (char *)keep(g_strjoinv(" ", recordings()), g_free));
    EXPECT_EQUAL(visits(merged, "main/work"), 123);
    EXPECT_EQUAL(number(region(merged, "main"), "open"), 1);

    const char *before = output_of("ls kept");
    output_of("cali-bpf serve -p %d --listen 0 -d 0.01 --record-dir kept --record-keep 2",
              target->pid);
    EXPECT_EQUAL(g_strv_length(recordings()), 2);
    int n_old = 0;
    for (char **file = recordings(); *file; file++)
        n_old += matches(before, text_of("\\Q%s\\E\n(?!.*Z\\.cali)", *file + strlen("kept/")));
    EXPECT_EQUAL(n_old, 1);
    EXPECT(g_file_test("kept/mine.cali.gz", G_FILE_TEST_EXISTS));
}

DEFINE_TEST(removed_folder_is_made_again)
{
    MUST(mkdir("kept", 0755) == 0);
    Child *target = start("./puppet pause work 7 pause");
    const Server server = serve("-p %d --record-dir kept --record-interval 9999", target->pid);
    advance(target);
    MUST(rmdir("kept") == 0);
    kill(server.child->pid, SIGTERM);
    expect_exit(server.child, 0);
    expect_visits(report("%s", *recordings()), "work", 7);
}

/* The first value of the answer; "" if there is none. */
static const char *ask(int port, const char *promql)
{
    write_file("query.txt", promql, strlen(promql));
    const char *text = get(port, "--data-urlencode query@query.txt", "/api/v1/query");
    if (*text != '{') /* it is still starting */
        return "";
    json_t *first = json_array_get(member(parse_json(text), "data/result"), 0);
    return first ? json_string_value(json_array_get(member(first, "value"), 1)) : "";
}

DEFINE_TEST(prometheus_sums_two_servers)
{
    Child *one = start("./puppet pause work 100 visit 'a\"b\\c\nd/\xff\033' 5 pause");
    Child *two = start("./puppet attribute my.solver string - pause work 3 "
                       "with my.solver cg { work 20 } loop step 4 0 { } pause");
    const Server first = serve("-p %d", one->pid);
    const Server second = serve("-p %d --group-by my.solver", two->pid);
    const char *config = text_of("global: {scrape_interval: 1s}\n"
                                 "scrape_configs:\n"
                                 "- job_name: cali-bpf\n"
                                 "  static_configs:\n"
                                 "  - targets: ['127.0.0.1:%d', '127.0.0.1:%d']\n",
                                 first.port, second.port);
    write_file("prometheus.yml", config, strlen(config));
    Child *prometheus = spawn(NULL, "prometheus --config.file prometheus.yml --storage.tsdb.path "
                                    "data --web.listen-address 127.0.0.1:0");
    const int port = port_after(prometheus, "\"Listening on\" address=127.0.0.1:");
    advance(one);
    advance(two);
    POLL_UNTIL(g_str_equal(ask(port, "sum(cali_bpf_region_calls_total{path='work'})"), "123"));
    const char *const answers[][2] = {
        {"count(up == 1)", "2"},
        {"cali_bpf_region_calls_total{path='work',group_my_solver='cg'}", "20"},
        {"cali_bpf_region_calls_total{region='a\"b\\\\c\\nd/\\ufffdFF\\ufffd1B'}", "5"},
        {"cali_bpf_loop_iteration_duration_seconds_count{path='step'}", "4"},
        {"histogram_quantile(0.5, sum by (le) (cali_bpf_region_duration_seconds_bucket)) > bool 0",
         "1"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(answers); i++)
        POLL_UNTIL(g_str_equal(ask(port, answers[i][0]), answers[i][1]));
    expect_promtool_agrees(scrape(first));
    expect_promtool_agrees(scrape(second));

    /* The manual's queries are valid. */
    g_auto(GStrv) blocks = g_regex_split_simple(
        "(?s)```promql\n(.*?)```", read_file(SOURCE_DIRECTORY "/docs/fleets.md", NULL), 0, 0);
    EXPECT_AT_LEAST(g_strv_length(blocks), 3);
    for (guint i = 1; i < g_strv_length(blocks); i += 2) {
        g_auto(GStrv) queries = g_strsplit(blocks[i], "\n\n", -1);
        for (char **promql = queries; *promql; promql++)
            ask(port, *promql);
    }
}

DEFINE_TEST(systemd_accepts_the_unit)
{
    output_of("cmake --install '%s' --prefix 'a prefix'", BUILD_DIRECTORY);
    const char *unit = "'a prefix/lib/systemd/system/cali-bpf.service'";
    Child *verify = spawn(NULL, "systemd-analyze verify --man=no --recursive-errors=no %s", unit);
    expect_exit(verify, 0);
    EXPECT(!matches(verify->err.text->str, "cali-bpf"));
    output_of("systemd-analyze security --offline=true --threshold=40 %s", unit);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(counts_are_exact_and_never_go_back),
        TEST(what_ends_past_the_limit_is_counted_once),
        TEST(a_program_past_the_limit_is_counted_once),
        TEST(a_process_that_is_briefer_than_a_look_keeps_its_names),
        TEST(deleted_programs_are_let_go),
        TEST(named_counters_are_served),
        TEST(stuck_clients_hold_nothing_up),
        TEST(routes_and_refusals),
        TEST(recordings_add_up_and_rotate),
        TEST(removed_folder_is_made_again),
        TEST(prometheus_sums_two_servers),
        TEST(systemd_accepts_the_unit),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
