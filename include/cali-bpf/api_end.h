/* Closes what api_begin.h opened. */
#ifdef __cplusplus
}
#endif

#ifdef CALI_DISABLE
#pragma GCC diagnostic pop
#endif
#undef CALI_API_
