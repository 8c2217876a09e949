/*
 * CALI_NEW_SITE_: the address of a word of this mark's own, where it keeps its name once looked up.
 *
 * C99 forbids a static variable in an inline function with external linkage, because its copies
 * would differ. These hold equal values, and gcc has no switch for the warning but this pragma.
 */
#ifndef CALI_BPF_SITE_H
#define CALI_BPF_SITE_H

#pragma GCC system_header

#ifdef __cplusplus
#define CALI_NEW_SITE_                                                                             \
    ([]() -> uint64_t * {                                                                          \
        static uint64_t cali_site_;                                                                \
        return &cali_site_;                                                                        \
    }())
#elif defined(__clang__)
#define CALI_NEW_SITE_                                                                             \
    __extension__({                                                                                \
        _Pragma("clang diagnostic push");                                                          \
        _Pragma("clang diagnostic ignored \"-Wstatic-local-in-inline\"");                          \
        static uint64_t cali_site_;                                                                \
        _Pragma("clang diagnostic pop");                                                           \
        &cali_site_;                                                                               \
    })
#else
#define CALI_NEW_SITE_                                                                             \
    __extension__({                                                                                \
        static uint64_t cali_site_;                                                                \
        &cali_site_;                                                                               \
    })
#endif

#endif
