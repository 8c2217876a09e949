/*
 * Opens a list of the library's functions, which api_end.h closes. With CALI_DISABLE each becomes
 * an inline one that gives its third argument. There is no guard: each list includes both again.
 */
#ifndef CALI_DISABLE
#define CALI_API_(type, function, disabled) __attribute__((visibility("default"))) type function;
#else
#define CALI_API_(type, function, disabled)                                                        \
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
