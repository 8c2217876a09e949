/*
 * What makes one mark differ from the next:
 *
 *   CALI_NEW_SITE_  the address of a word of its own, where it keeps its name once looked up
 *   CALI_UNIQUE_    a new identifier, even for two marks on one line or in one macro
 *
 * C99 forbids a static variable in an inline function with external linkage, because its copies
 * would differ. Those of a site hold equal values.
 */
#ifndef CALI_BPF_SITE_H
#define CALI_BPF_SITE_H

/* Or clang's -pedantic would call __COUNTER__ an extension. */
#pragma GCC system_header

#include <stdint.h>

#define CALI_PASTE_(a, b) a##b
#define CALI_JOIN_(a, b) CALI_PASTE_(a, b)
#define CALI_UNIQUE_ CALI_JOIN_(cali_scope_, __COUNTER__)

#ifdef __cplusplus
/* Each lambda has a type of its own. Hidden, or g++ would make it a "unique" symbol in an inline
 * function, and a library that has one can never be unloaded. */
extern "C++" {
template <class Site> __attribute__((visibility("hidden"))) inline uint64_t *cali_site_of_(Site)
{
    static uint64_t word;
    return &word;
}
}
#define CALI_NEW_SITE_ cali_site_of_([] {})
#elif defined(__clang__)
#define CALI_NEW_SITE_                                                                             \
    __extension__({                                                                                \
        _Pragma("clang diagnostic push");                                                          \
        _Pragma("clang diagnostic ignored \"-Wstatic-local-in-inline\"");                          \
        static uint64_t cali_site_;                                                                \
        _Pragma("clang diagnostic pop");                                                           \
        &cali_site_;                                                                               \
    })
#elif defined(__EDG__) || defined(__NVCOMPILER) || defined(__INTEL_COMPILER)
/* These pass for gcc, but may not use its assembler. */
#define CALI_NEW_SITE_                                                                             \
    __extension__({                                                                                \
        static uint64_t cali_site_;                                                                \
        &cali_site_;                                                                               \
    })
#else
/* Nothing turns gcc's warning off, but a const variable gets none. Only the library writes this
 * one, which volatile allows for, and both assembler and linker make a section of this name
 * writable. */
#define CALI_NEW_SITE_                                                                             \
    __extension__({                                                                                \
        static const volatile uint64_t cali_site_ __attribute__((__section__(".bss.cali_sites"))); \
        (uint64_t *)(uintptr_t)&cali_site_;                                                        \
    })
#endif

#endif
