/*
 * An attribute's metadata, as the text of the CALI_ABI_STRING that its `attribute` refers to. A
 * recorder sends a name together with the one that it refers to, so the text needs no more.
 *
 * Each entry is four hexadecimal numbers with a space after each: the describing attribute's type,
 * properties and length of name, and the value's bits or length of text. The name and text follow.
 */
#pragma once

#include <caliper/common/cali_types.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* BPF follows one reference, which from a region leads only to its attribute. So a nested one's
 * metadata is also sent as a value of this global, which readers drop. */
#define METADATA_CARRIER "cali-bpf.metadata"

struct metadatum {
    uint64_t type, properties, name_length, bits;
    const char *name, *text; /* neither ends in a NUL */
};

/* Whether the bits of such a value are the address of a name, which has it as text. */
static inline bool is_text_type(uint64_t type)
{
    return type == CALI_TYPE_STRING || type == CALI_TYPE_USR || type == CALI_TYPE_TYPE;
}

/* Reads the entry at *at, and moves on. False at the end, or if that is no entry. */
static inline bool next_metadatum(const char **at, struct metadatum *entry)
{
    uint64_t *const numbers[] = {&entry->type, &entry->properties, &entry->name_length,
                                 &entry->bits};
    for (int i = 0; i < 4; i++) {
        char *end;
        if (!**at)
            return false;
        *numbers[i] = strtoull(*at, &end, 16);
        if (*end != ' ')
            return false;
        *at = end + 1;
    }
    const uint64_t left = strlen(*at), length = is_text_type(entry->type) ? entry->bits : 0;
    if (entry->name_length > left || length > left - entry->name_length)
        return false;
    entry->name = *at;
    entry->text = entry->name + entry->name_length;
    *at = entry->text + length;
    return true;
}

/* The last entry of the attribute with this name. */
static inline bool find_metadatum(const char *text, const char *name, struct metadatum *found)
{
    bool any = false;
    for (struct metadatum entry; next_metadatum(&text, &entry);)
        if (entry.name_length == strlen(name) && memcmp(entry.name, name, entry.name_length) == 0) {
            *found = entry;
            any = true;
        }
    return any;
}
