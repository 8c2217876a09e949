/* Another process, as /proc shows it. Pids are those of our PID namespace. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/stat.h>

typedef struct {
    uint64_t start, end, offset;
    uint64_t inode;
    gboolean executable, writable;
    char *path; /* as the kernel prints it; it may be gone, or in another mount namespace */
} CbMapping;

/* Of a line of /proc/PID/maps, without its newline. The path points into the line. */
gboolean cb_mapping_parse(char *line, CbMapping *mapping);

typedef struct {
    pid_t pid;
    pid_t tid;        /* a thread that is alive: /proc shows nothing of a main thread that left */
    GArray *mappings; /* CbMapping, of files only, as they were when it was opened */
    uint64_t vdso_start, vdso_end;
} CbTarget;

/* NULL, with errno set, if it is gone (ESRCH), is a kernel thread (ESRCH) or is not ours to read.
 */
CbTarget *cb_target_open(pid_t pid);
/* The same with a message, for a pid that the user gave. A thread's id stands for its process. */
CbTarget *cb_target_open_named(pid_t pid, GError **error);
void cb_target_free(CbTarget *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbTarget, cb_target_free)

/* Looks before it opens: opening a device or a FIFO can do harm, or block. Inode 0 means any. */
int cb_open_regular(const char *path, uint64_t inode);
/* The mapped file, open for reading, even if deleted or in a container; -1 unless it is regular.
 * If the process is gone, the path is tried here. */
int cb_mapping_open(pid_t tid, const CbMapping *mapping);

/* A key for one version of one file: its device, inode, size and time. The caller frees it. */
char *cb_file_identity(const struct stat *status);

/* Where the file that `code` maps has this offset in its writable data; or 0. */
uint64_t cb_target_data_address(const CbTarget *target, const CbMapping *code, uint64_t offset);

gboolean cb_target_maps_code(const CbTarget *target, uint64_t inode, uint64_t offset);

/* Its memory as a file; -1 unless it still runs that program, with no more than its user's rights.
 */
int cb_open_memory_to_write(pid_t tid, uint64_t executable_inode);

/* Does not stop the process. */
gboolean cb_read_memory(pid_t tid, void *to, size_t size, uint64_t address);

/* The contents of /proc/ID/FILE, or NULL; the caller frees these three. */
char *cb_proc_text(pid_t id, const char *file);
char *cb_proc_field(pid_t id, const char *field); /* of the status file */
char *cb_proc_command(pid_t id);

pid_t cb_parent_of(pid_t pid); /* 0 if it has none, or is gone */

typedef struct {
    pid_t parent;
    uint64_t ticks; /* on the clock of cb_ticks_since_boot, which has about 100 per second */
    gboolean has_called_exec;
} CbBirth;

gboolean cb_birth_of(pid_t pid, CbBirth *birth); /* FALSE if it is gone */
uint64_t cb_ticks_since_boot(void);

/* Or is gone. An exit frees the thread's record for another, long before /proc stops showing it, so
 * ask this after reading the record. */
gboolean cb_has_begun_to_exit(pid_t tid);

/* Arguments that each end in a NUL, as one line that a shell would take. */
char *cb_command_line(const char *arguments, size_t size);

GArray *cb_list_threads(pid_t pid);
