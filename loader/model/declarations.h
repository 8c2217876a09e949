/* What a program said of its attributes when it made them: their properties and metadata. */
#pragma once

#include "loader/model/value.h"

typedef struct CbProfile CbProfile;

/* From 0 to 7. Recipes can leave out the regions of attributes below a level. */
#define CB_PROPERTY_LEVEL_MASK 0x70000U
#define CB_PROPERTY_LEVEL(properties) (((properties)&CB_PROPERTY_LEVEL_MASK) >> 16)

/* The metadata by which a global is known to be Adiak's. */
#define CB_ADIAK_CATEGORY "adiak.category"

/* A value of one attribute that describes another, such as attribute.unit. */
typedef struct {
    const char *attribute;
    CbType type;
    uint32_t properties;
    CbValue value;
} CbMetadata;

typedef struct {
    const char *name;
    CbType type;
    uint32_t properties;
    size_t n_metadata;
    const CbMetadata *metadata;
} CbDeclaration;

/* Gives the profile's own copy. The first of a name stays, but gains metadata if it had none. */
const CbDeclaration *cb_profile_declare(CbProfile *profile, const CbDeclaration *like);
/* NULL if nothing is known. Of a profile that was read, only attributes with metadata or a level
 * are. */
const CbDeclaration *cb_profile_declaration(const CbProfile *profile, const char *name);
void cb_profile_append_declarations(CbProfile *into, const CbProfile *from);
