/*
 * Prints the three regions with the most self time: of a file, or of a running process, once a
 * second until it ends.
 *
 *     cc hottest.c $(pkg-config --cflags --libs cali-bpf) -o hottest
 *     ./hottest FILE.cali
 *     sudo ./hottest -p PID [RECORD OPTION...]
 */
#include <cali-bpf/libcali-bpf.h>

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int result)
{
    if (result < 0) {
        fprintf(stderr, "hottest: %s\n", cali_bpf_error());
        exit(1);
    }
}

static void print_hottest(const cali_bpf_profile *profile)
{
    const struct cali_bpf_table_options options = {
        .size = sizeof options, .sort = "self_ns", .flat = 1};
    cali_bpf_table *table;
    check(cali_bpf_table_new(profile, &options, &table));
    for (size_t row = 0; row < 3 && row < cali_bpf_table_rows(table); row++) {
        const char *path;
        uint64_t count, self_ns;
        check(cali_bpf_table_text(table, row, "path", &path));
        check(cali_bpf_table_number(table, row, "count", &count));
        check(cali_bpf_table_number(table, row, "self_ns", &self_ns));
        printf("%s: %" PRIu64 " calls, %.3f s\n", path, count, (double)self_ns / 1e9);
    }
    cali_bpf_table_free(table);
    puts("");
    fflush(stdout);
}

static cali_bpf_profile *watch(const char *const *options)
{
    cali_bpf_recording *recording;
    cali_bpf_profile *profile;
    check(cali_bpf_recording_start(options, &recording));
    while (cali_bpf_recording_wait(recording, 1000) == -ETIMEDOUT) {
        check(cali_bpf_recording_read(recording, &profile));
        print_hottest(profile);
        cali_bpf_profile_free(profile);
    }
    check(cali_bpf_recording_stop(recording));
    check(cali_bpf_recording_read(recording, &profile));
    cali_bpf_recording_free(recording);
    return profile;
}

int main(int argc, char **argv)
{
    cali_bpf_profile *profile;
    if (argc == 2 && argv[1][0] != '-')
        check(cali_bpf_profile_open(argv[1], &profile));
    else
        profile = watch((const char *const *)argv + 1);

    print_hottest(profile);
    const char *warning;
    for (size_t i = 0; (warning = cali_bpf_profile_remark(profile, i)); i++)
        puts(warning);
    cali_bpf_profile_free(profile);
    return 0;
}
