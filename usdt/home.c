/* The collector's directory, of which a program that links the static library has no other sign.
 * The prefix may be chosen as late as `cmake --install`, so that compiles this file again. It is
 * empty in the shared library, which lies in that directory. */
__attribute__((visibility("hidden"))) const char cali_usdt_home[] = CALI_USDT_HOME;
