/* A name of the probe ABI (a region's, a loop's or an attribute's), as the loader keeps it. */
#pragma once

#include "loader/model/declarations.h"
#include "loader/model/profile.h"
#include "loader/tables/options.h"

#include <cali-bpf/abi.h>

typedef struct {
    enum cali_abi_kind kind;
    uint64_t attribute; /* of CALI_ABI_NESTED: where its attribute is; of that, its metadata */
    CbType type;        /* of an attribute's values, or of a loop's iteration numbers */
    uint32_t properties;
    char text[];
} CbName;

/* NULL if these cannot be a name's. The caller frees it with g_free. */
CbName *cb_name_new(const struct cali_abi_name *header, const char *text);
CbName *cb_name_read(pid_t tid, uint64_t address);

/* `metadata` is the name that the attribute refers to, or NULL. */
const CbDeclaration *cb_name_declare(const CbName *attribute, const CbName *metadata,
                                     CbProfile *profile);

/* What to call it: the limits' names have no text of their own. */
const char *cb_name_label(const CbName *name);
CbKind cb_name_kind(const CbName *name);

/* What an attribute, or a loop's iteration, is called as an attribute. The caller frees it. */
char *cb_name_attribute(const CbName *name);
/* The other way: the hash of the name that has this attribute's values. */
uint64_t cb_attribute_hash(const char *attribute);

/* Applies --include and --exclude. A name that is NULL, stands for a limit or is no region's is
 * always kept. An iteration goes with its loop. */
gboolean cb_filter_keeps(const CbRecordOptions *options, const CbName *name);
