/*
 * Who wrote a file. A new run replaces its old file, but two writers of one name must not replace
 * each other's if they ran at the same time or in one job. So each leaves a stamp: in the first
 * lines of a recording, and in an extended attribute of a report.
 *
 * A job is what a launcher numbers (launcher.h). Without one, it is a process with its descendants,
 * as far up as they profile themselves or have inherited one CALI_CONFIG.
 */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    uint64_t host, job, writer, parent; /* hashes */
    int64_t time_us; /* of a writer, when it began; of a file, when it was finished, or 0 */
} CbStamp;

/* This process writes for a program that profiles itself. Call it first, while that one's ancestors
 * are there. All that do so for one program are one writer. */
void cb_stamp_write_for(pid_t pid);

/* In such a program itself. Sets a variable for the descendants that start after it has ended. */
void cb_stamp_hand_down(void);

CbStamp cb_stamp_own(void);
/* When that program's process, or else this one, was forked; since 1970. */
int64_t cb_stamp_birth_us(void);

/* The caller frees it. */
char *cb_stamp_text(const CbStamp *ours, int64_t finished_us);
/* FALSE if the file system has no such attributes. */
gboolean cb_stamp_set_attribute(int fd, const char *text);

/* Both give FALSE if there is none. */
gboolean cb_stamp_read_recording(int fd, CbStamp *stamp);
gboolean cb_stamp_read_attribute(int fd, CbStamp *stamp);

/* Whether a file with this stamp is to be kept. `is_new`: it has changed since `ours` began. */
gboolean cb_stamp_protects(const CbStamp *stamp, const CbStamp *ours, gboolean is_new);
