/*
 * libcali-bpf: record running programs, and read recordings, from a tool of your own.
 *
 * A function that returns int gives 0, or a negative errno value and a message for
 * cali_bpf_error(). The free functions take NULL. Each object lives on after the one that it came
 * from is freed.
 *
 * The library prints nothing unless given --verbose, installs no signal handler, and its threads
 * take no signals. It raises the soft limit on open files to the hard one, sets libbpf's print
 * function, and aborts if memory runs out. It does not record the process that it is in, and a
 * forked child must not use its parent's recording.
 *
 * Functions, options and columns are added, never changed or removed.
 */
#ifndef CALI_BPF_LIBCALI_BPF_H
#define CALI_BPF_LIBCALI_BPF_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct cali_bpf_recording cali_bpf_recording; /* goes on in a thread of its own */
typedef struct cali_bpf_profile cali_bpf_profile;     /* all that was recorded; never changes */
typedef struct cali_bpf_table cali_bpf_table;         /* a profile, added up as a report does */

/* The library's, such as "0.1.0". */
const char *cali_bpf_version(void);

/* What went wrong in this thread's last failed call, in one line that is safe for a terminal. It
 * lasts until the next failure. */
const char *cali_bpf_error(void);

/* ---- Recordings. Any thread may read, wait or stop, until one frees. ---- */

/*
 * `options` are the words that `cali-bpf attach` takes, and then NULL: {"-p", "4242", NULL}.
 * Every mark made after this returns is counted. Several recordings may run at once.
 *
 * A file is written only with -o, which --trace needs; it has no checkpoints, and belongs to this
 * process's user, under sudo too. A --config that prints a report is refused. To record a command
 * from its start, fork, have the child wait, start a recording of its pid, and let it call exec: a
 * program that is new to the recording loses its first millisecond, and the profile says so.
 *
 * -EINVAL: the options; -ESRCH: no such process; -EPERM: no privilege; -EOPNOTSUPP: this kernel.
 */
int cali_bpf_recording_start(const char *const *options, cali_bpf_recording **recording);

/* A new profile of everything so far. It is a checkpoint until the recording ends. A read takes up
 * to 20 ms plus the time to copy the tables, and frequent ones are slowed so that the recording
 * keeps four fifths of its thread. */
int cali_bpf_recording_read(cali_bpf_recording *recording, cali_bpf_profile **profile);

/* Waits for the recording to end, as it does with its targets or after -d; for ever if
 * `timeout_ms` is negative. -ETIMEDOUT if it goes on. */
int cali_bpf_recording_wait(cali_bpf_recording *recording, int timeout_ms);

/* Ends it, if it has not ended. -EIO if the file of -o could not be written; the recording can
 * still be read. */
int cali_bpf_recording_stop(cali_bpf_recording *recording);

/* Stops it too. Its profiles stay. */
void cali_bpf_recording_free(cali_bpf_recording *recording);

/* ---- Profiles. Threads may share one. ---- */

/* A recording, or a file of Caliper's. -EBADMSG if it is neither. */
int cali_bpf_profile_open(const char *path, cali_bpf_profile **profile);

/* Replaces the file atomically; compressed if the name ends in .gz. */
int cali_bpf_profile_save(const cali_bpf_profile *profile, const char *path);

void cali_bpf_profile_free(cali_bpf_profile *profile);

/*
 * By its name in the JSON report: a number of "meta" (duration_ns, cpus, ...) or of "health"
 * (complete, checkpoint, marks, lost_marks, mismatched_ends, overhead_ns), or "losses." and a
 * cause. -ENODATA if the profile has none.
 */
int cali_bpf_profile_number(const cali_bpf_profile *profile, const char *name, uint64_t *value);

/* A text of "meta" (command, host, kernel, ...), which is the profile's; NULL if it has none. */
const char *cali_bpf_profile_text(const cali_bpf_profile *profile, const char *name);

/* What a reader must know to trust the numbers, a sentence at a time; NULL after the last. */
const char *cali_bpf_profile_remark(const cali_bpf_profile *profile, size_t index);

/* ---- Tables, which have regions but no samples or events. Threads may share one. ---- */

/* Set `size` to sizeof, and what you do not use to zero. Later versions add members at the end. */
struct cali_bpf_table_options {
    size_t size;
    const char *by;   /* "program", "rank", "process" or "thread"; NULL: all together */
    const char *sort; /* a column, the largest first, or "name"; NULL: inclusive_ns */
    uint64_t flat;    /* 1 for a row for each name, whatever its path */
};

/* Each row comes before its children. `options` may be NULL. The table needs nothing more of the
 * profile. -E2BIG if the options set a member that this version lacks. */
int cali_bpf_table_new(const cali_bpf_profile *profile,
                       const struct cali_bpf_table_options *options, cali_bpf_table **table);
void cali_bpf_table_free(cali_bpf_table *table);

size_t cali_bpf_table_rows(const cali_bpf_table *table);

/*
 * A column of `cali-bpf report` (count, inclusive_ns, self_ns, p99_ns, cpu_ns, ...), with
 * percentages in parts per million; a named counter (io.bytes.read, ...); or depth, parent (a row),
 * pid, tid or rank. -ENODATA if the row has no such value, -ENOENT if there is no such column,
 * -ERANGE if there is no such row.
 */
int cali_bpf_table_number(const cali_bpf_table *table, size_t row, const char *column,
                          uint64_t *value);

/*
 * The table's own text for name, path, kind, program, or "group." and an attribute of --group-by.
 * A path is safe for a terminal. The others are the program's bytes, which may not be.
 * Fails as cali_bpf_table_number does.
 */
int cali_bpf_table_text(const cali_bpf_table *table, size_t row, const char *column,
                        const char **text);

#ifdef __cplusplus
}
#endif

#endif
