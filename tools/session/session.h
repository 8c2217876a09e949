/*
 * What the command, libcali-bpf and the in-process collector share, from the user's request to the
 * last message of a recording:
 *
 *   options.h         parses a command line by GOption, and the kinds of value that options take.
 *   record_options.h  turns the options of a recording into the loader's CbRecordOptions.
 *   destinations.h    takes the outputs of a CbConfig to their files and streams.
 *   end_report.h      our own text report, as one of those.
 *   this file         messages, the terminal, and the user behind sudo.
 *
 * The collector runs this inside the profiled program. So nothing here exits, other than after
 * --help, and only record_options.c, a target of its own, needs the loader and thereby libbpf.
 */
#pragma once

#include "loader/base/error.h"
#include "tools/report/format.h"
#include "tools/session/output/output.h"

#include <sys/types.h>

/* One line on stderr, after "cali-bpf: ". All of it is made safe for a terminal, newlines too.
 * Nothing is said if another rank of the job has said the same on this host, and still runs. */
void cb_say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* CALI_LOG_LOGFILE: from now on those lines go to "stderr", "stdout", "none" or the end of a file,
 * and begin as the lines of Caliper's log do, by which scripts pick them out. NULL undoes that. */
void cb_log_to(const char *destination);
/* That again, with a file's whole path; or NULL. */
const char *cb_log_destination(void);
/* The two halves of cb_say. The caller frees the line; writing it is safe in a signal handler. */
char *cb_log_line(const char *message);
void cb_log_write(const char *line);
#define CB_LOG_VARIABLE "CALI_BPF_LOG" /* tells a writer process the destination */

/* Says why a file is not under the name that was asked for, if it is not. */
void cb_say_if_renamed(const CbOutput *output);

/* Tells of a finished recording, and of the command that shows it. */
void cb_say_wrote(const char *path, const char *amount);

/* Plain data, since the collector passes it to its writer process. */
typedef struct {
    gboolean colour;
    uint32_t width;
} CbTerminal;

/* Allocates nothing. */
CbTerminal cb_measure_terminal(int fd);
/* How a report should look on `fd`. */
CbFormatOptions cb_describe_terminal(int fd);

/* The user behind sudo, who owns the recordings and runs the commands. */
typedef struct {
    uid_t uid; /* both are -1 unless we are root by way of sudo */
    gid_t gid;
} CbCaller;

CbCaller cb_caller(void);
