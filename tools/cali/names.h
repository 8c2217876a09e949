/*
 * Names the program's own attributes in a file. Readers know an attribute by its name alone, so one
 * that is named like one of ours, or like another of the program's with a different type or use,
 * gets "user." before it. Its metadata says what it is for, and what the program called it.
 */
#pragma once

#include "loader/model/declarations.h"
#include "tools/cali/record.h"

typedef enum {
    CB_USE_NONE,
    CB_USE_PATH,
    CB_USE_GROUP, /* in a trace, any context beside the path */
    CB_USE_GLOBAL,
    CB_USE_QUANTITY,
} CbUse;

/* The names that one file has given out. */
typedef struct CbNames CbNames;

CbNames *cb_names_new(void);
void cb_names_free(CbNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbNames, cb_names_free)

/* The name in the file, which `names` owns. A quantity's still needs "sum#" or the like. */
const char *cb_names_claim(CbNames *names, const char *name, CbUse use, CbType type);

/* The attribute whose value, in another's metadata, is the program's name for that other. */
const char *cb_use_marker(CbUse use);

/* Declares an attribute with the metadata and level of `declaration`, and one more entry. Either
 * may be NULL. */
const CbAttribute *cb_store_described(CbStore *store, const char *name, CbType type,
                                      uint32_t properties, const CbDeclaration *declaration,
                                      const CbEntry *extra);

/* Declares `file_name` with the marker for `use`, and what the profile has on `name`. */
const CbAttribute *cb_store_marked_attribute(CbStore *store, const char *file_name, CbType type,
                                             uint32_t properties, CbUse use, const char *name,
                                             const CbProfile *profile);
/* The other way: gives the profile the attribute's metadata and level, if it has any. */
void cb_attribute_declare(const CbAttribute *attribute, CbProfile *profile);
void cb_store_declare_marked(const CbStore *store, CbProfile *profile); /* each that has a marker */

/* What the marker says. Without one, CB_USE_NONE and the attribute's own name. */
CbUse cb_attribute_use(const CbAttribute *attribute, const char **name);
