/* The types that Caliper's C wrappers of its classes use, with Caliper's names and layouts. */
#ifndef TYPESCALIPER_H
#define TYPESCALIPER_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Something that the library has allocated. */
typedef struct s_cali_SHROUD_capsule_data {
    void *addr;
    int idtor;
} cali_SHROUD_capsule_data;

/* A text: `elem_len` bytes and a NUL at `addr.ccharp`. */
typedef struct s_cali_SHROUD_array {
    cali_SHROUD_capsule_data cxx;
    union {
        const void *base;
        const char *ccharp;
    } addr;
    int type;
    size_t elem_len;
    size_t size;
    int rank;
    long shape[7];
} cali_SHROUD_array;

typedef struct s_cali_ConfigManager {
    void *addr;
    int idtor;
} cali_ConfigManager;

#ifndef CALI_DISABLE
/* Frees a text, given its `cxx`. */
__attribute__((visibility("default"))) void
cali_SHROUD_memory_destructor(cali_SHROUD_capsule_data *capsule);
#else
#define cali_SHROUD_memory_destructor(capsule) ((void)(capsule))
#endif

#ifdef __cplusplus
}
#endif

#endif
