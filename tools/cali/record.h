/*
 * Records, and the .cali format that holds them. Both are Caliper's, so its tools read our files
 * and ours read its; docs/file-format.md has the attributes.
 *
 * A record is a set of attribute:value entries. Those that many records share, such as a call path,
 * are nodes of a tree, and a record refers to one node for it and all its ancestors; the others are
 * immediate. An attribute is itself a node, below its type, metadata and properties. A file is a
 * line for each node and each record, so it can be written and read as a stream.
 *
 * A CbStore owns its nodes, attributes and their strings. Equal nodes of one store are one pointer,
 * whichever file they came from. A record owns nothing.
 *
 *   file or buffer --reader.h--> records --decode.h--> profile
 *   profile --encode.h--> records --writer.h--> file or buffer
 *
 * Any source of records fits any consumer, through CbRecordFunc, with no text between; the query
 * engine is one more consumer. schema.h names a profile's attributes, names.h keeps the program's
 * own from clashing with them, and summary.h has the globals. For the decoder, context.h finds what
 * a record is about, and foreign.h adds up traces and the files that Caliper wrote.
 */
#pragma once

#include "loader/model/value.h"

typedef struct CbNode CbNode;

/* Files may declare one name in different ways. Those are two attributes with one `name` pointer.
 */
typedef struct {
    const char *name;
    CbType type;
    uint32_t properties;
    uint32_t index; /* counts the store's attributes from 0, for tables beside them */
    const CbNode *node;
} CbAttribute;

struct CbNode {
    const CbNode *parent;
    const CbAttribute *attribute;
    CbValue value;
    const CbAttribute *declares; /* the attribute that this node is, if any */
    uint32_t index;              /* counts the store's nodes from 0; a parent's is the smaller */
    uint32_t depth;              /* 1 for a root */
};

typedef struct {
    const CbAttribute *attribute;
    CbValue value;
} CbEntry;

typedef enum {
    CB_RECORD_SNAPSHOT,
    CB_RECORD_GLOBALS, /* describes the whole run */
} CbRecordKind;

typedef struct {
    CbRecordKind kind;
    size_t n_refs;
    const CbNode *const *refs;
    size_t n_entries;
    const CbEntry *entries;
} CbRecord;

/* Takes records one by one. Each lasts only for the call. */
typedef void CbRecordFunc(const CbRecord *record, void *data);

/* The types, and the attributes for name, type and properties: in every store, and in no file. */
#define CB_N_BUILTIN_NODES 11

typedef struct CbStore CbStore;

CbStore *cb_store_new(void);
void cb_store_free(CbStore *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbStore, cb_store_free)

/* Finds or makes the node, copying a string. NULL if it would declare an attribute with no type. */
const CbNode *cb_store_node(CbStore *store, const CbNode *parent, const CbAttribute *attribute,
                            CbValue value);

/* Finds or declares the attribute. `metadata` is one more entry that describes it, or NULL. */
const CbAttribute *cb_store_attribute(CbStore *store, const char *name, CbType type,
                                      uint32_t properties, const CbEntry *metadata);

/* The same with any number of entries that describe it. */
const CbAttribute *cb_store_declare(CbStore *store, const char *name, CbType type,
                                    uint32_t properties, const CbEntry *metadata,
                                    size_t n_metadata);

/* The store's own copy of the text: the very pointer that names and nodes equal to it have. */
const char *cb_store_intern(CbStore *store, const char *text);

uint32_t cb_store_n_nodes(const CbStore *store);
const CbNode *cb_store_get_node(const CbStore *store, uint32_t index);
uint32_t cb_store_n_attributes(const CbStore *store);
const CbAttribute *cb_store_get_attribute(const CbStore *store, uint32_t index);

/* The nearest node of the attribute with this name, from `node` upwards, or NULL. From an
 * attribute's own node, it finds that attribute's metadata. */
const CbNode *cb_node_find(const CbNode *node, const char *attribute_name);

/* The record's innermost entry of the attribute with this name. It compares names, so a loop over
 * many records does better with a table by attribute index. */
gboolean cb_record_find(const CbRecord *record, const char *attribute_name, CbEntry *entry);

/* A copy in one block, for g_free, whose immediate text is the store's. */
CbRecord *cb_record_copy(const CbRecord *record, CbStore *store);

/* Appends every CbEntry of the record: those of its nodes, innermost first, then the immediate. */
void cb_record_unfold(const CbRecord *record, GArray *entries);
