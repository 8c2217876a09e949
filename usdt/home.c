/* The collector's directory, of which a program that links the static library, or that brings a
 * copy of the shared one, has no other sign. The prefix may be chosen as late as `cmake --install`,
 * so that compiles this file again. The shared library is linked by then, and so has room for any
 * path, in a section that can be replaced. */
#ifdef CALI_USDT_HOME_SIZE
__attribute__((section(".cali_home")))
#else
#define CALI_USDT_HOME_SIZE
#endif
__attribute__((visibility("hidden"))) const char cali_usdt_home[CALI_USDT_HOME_SIZE] =
    CALI_USDT_HOME;
