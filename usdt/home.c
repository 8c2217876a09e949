/* The collector's directory, of which a program that links the static library has no other sign.
 * The prefix may be chosen as late as `cmake --install`, so that compiles this file again. The
 * shared library lies in that directory, and has the configured one for copies shipped elsewhere.
 */
__attribute__((visibility("hidden"))) const char cali_usdt_home[] = CALI_USDT_HOME;
