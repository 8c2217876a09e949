/* Reads a process without BPF, and without stopping it: its annotated files and open regions. */
#pragma once

#include "loader/attach/blackboard.h"

typedef struct {
    const CbMapping *code; /* the target's */
    CbBinary *binary;
} CbLoadedFile;

/* The ELF files that the process runs and that have probes of any provider, as CbLoadedFile. */
GArray *cb_inspect_files(const CbTarget *target);

typedef struct {
    CbName *name; /* NULL if it could not be read */
    int64_t iteration;
    CbName *attribute; /* of a nested attribute's value; else NULL */
} CbOpenRegion;

typedef struct {
    CbName *attribute;
    CbName *text; /* of a string; NULL if it could not be read */
    uint64_t bits;
} CbSetValue;

typedef struct {
    pid_t tid;
    char *name;
    char state;      /* as ps shows it */
    gboolean steady; /* FALSE if it was marking too fast for its stack to be read consistently */
    uint64_t depth;  /* more than the regions, past the limit */
    GArray *regions; /* CbOpenRegion, outermost first */
    GArray *values;  /* CbSetValue, the process's and the thread's, oldest first */
} CbThreadStack;

/* Every thread of the process, as CbThreadStack; NULL if it has no marks that we can read. */
GArray *cb_inspect_stacks(const CbTarget *target, GError **error);
