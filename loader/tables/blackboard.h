/* Reads what the annotation library keeps in another process, which may have written over it. */
#pragma once

#include "loader/base/target.h"
#include "loader/model/profile.h"
#include "loader/symbols/binary.h"

typedef struct {
    pid_t tid;           /* in our PID namespace */
    uint64_t record;     /* the address of its cali_abi_thread */
    uint64_t unrecorded; /* marks, when it was listed */
    gboolean has_trapped;
} CbMarkingThread;

/* The address of the cali_abi_process of the module that `code` maps; 0 if it is not there yet. */
uint64_t cb_blackboard_address(const CbTarget *target, const CbMapping *code, const CbSites *sites);

gboolean cb_blackboard_is_emulated(const CbTarget *target, uint64_t process);

/* The live threads that have ever marked, as CbMarkingThread. Adds to `unseen`, unless it is NULL,
 * the marks of threads that ended without ever trapping. */
GArray *cb_blackboard_threads(const CbTarget *target, uint64_t process, uint64_t *unseen);

typedef struct {
    enum cali_abi_kind kind;
    uint64_t attribute; /* of CALI_ABI_NESTED: where its attribute's name is */
    CbType type;        /* of an attribute's values, or of a loop's iteration numbers */
    uint32_t properties;
    char text[];
} CbName;

/* NULL if these cannot be a name's. The caller frees it with g_free. */
CbName *cb_name_new(const struct cali_abi_name *header, const char *text);
CbName *cb_name_read(pid_t tid, uint64_t address);

/* What to call it: the limits' names have no text of their own. */
const char *cb_name_label(const CbName *name);
CbKind cb_name_kind(const CbName *name);

/* What an attribute, or a loop's iteration, is called as an attribute. The caller frees it. */
char *cb_name_attribute(const CbName *name);
/* The other way: the hash of the name that has this attribute's values. */
uint64_t cb_attribute_hash(const char *attribute);
