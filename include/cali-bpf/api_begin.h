/*
 * Opens a list of the library's functions, which api_end.h closes. With CALI_DISABLE each becomes
 * an inline one that gives its third argument. There is no guard: each list includes both again.
 *
 * A C99 inline function may not name a static one. So a macro that is compiled away has its
 * arguments checked against cali_absent_FUNCTION, which is declared and never called.
 */
#ifndef CALI_DISABLE
#define CALI_API_(type, function, disabled) __attribute__((visibility("default"))) type function;
#else
#define CALI_API_(type, function, disabled)                                                        \
    type cali_absent_##function;                                                                   \
    static inline type function                                                                    \
    {                                                                                              \
        return disabled;                                                                           \
    }
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#endif

#ifdef __cplusplus
extern "C" {
#endif
