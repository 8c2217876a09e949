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
#else
#define CALI_NEW_SITE_                                                                             \
    __extension__({                                                                                \
        static uint64_t cali_site_;                                                                \
        &cali_site_;                                                                               \
    })
#endif

#endif
