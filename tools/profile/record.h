/*
 * The record model, which is Caliper's. A record is a set of attribute:value entries. Those that
 * many records share are nodes of a tree, and a record refers to a node for it and its ancestors;
 * the others are immediate. An attribute is itself a node, below its type, metadata and properties.
 *
 * A CbStore owns its nodes, attributes and their strings. Equal nodes of one store are one pointer,
 * whichever file they came from. A record owns nothing.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/* In the order of the nodes that stand for them in every file. */
typedef enum {
    CB_TYPE_USR,
    CB_TYPE_INT,
    CB_TYPE_UINT,
    CB_TYPE_STRING,
    CB_TYPE_ADDR,
    CB_TYPE_DOUBLE,
    CB_TYPE_BOOL,
    CB_TYPE_TYPE,
    CB_N_TYPES
} CbType;

/* The type is that of the value's attribute. */
typedef union {
    int64_t i;     /* int */
    uint64_t u;    /* uint, addr, bool (0 or 1) and type (a CbType) */
    double d;      /* double */
    const char *s; /* string and usr */
} CbValue;

/* The values are those in files. */
typedef enum {
    CB_PROPERTY_AS_VALUE = 1, /* immediate in records */
    CB_PROPERTY_PROCESS_SCOPE = 12,
    CB_PROPERTY_THREAD_SCOPE = 20,
    CB_PROPERTY_SKIP_EVENTS = 64,
    CB_PROPERTY_HIDDEN = 128,
    CB_PROPERTY_NESTED = 256, /* its values are part of the path */
    CB_PROPERTY_GLOBAL = 512,
    CB_PROPERTY_AGGREGATABLE = 2048,
} CbProperty;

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

const char *cb_type_name(CbType type);

static inline gboolean cb_type_is_text(CbType type)
{
    return type == CB_TYPE_STRING || type == CB_TYPE_USR;
}

/* Reads decimal digits and returns what follows them; NULL if there are none, or too many. */
static inline const char *cb_scan_uint(const char *text, uint64_t *number)
{
    const char *at = text;
    uint64_t sum = 0;
    for (; *at >= '0' && *at <= '9'; at++)
        if (__builtin_mul_overflow(sum, 10, &sum) || __builtin_add_overflow(sum, *at - '0', &sum))
            return NULL;
    *number = sum;
    return at > text ? at : NULL;
}

/* FALSE if `text` is no value of the type. A string value points into `text`. */
gboolean cb_value_parse(CbType type, const char *text, CbValue *value);

/* Appends the text that cb_value_parse reads back as the same value. */
void cb_value_append(GString *out, CbType type, CbValue value);

/* A number rounded into the range of uint64_t; 0 for text. */
uint64_t cb_value_to_uint(CbType type, CbValue value);
