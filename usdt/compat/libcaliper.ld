/* A linker script, for builds that name libcaliper.so. It also adds what glibc before 2.34 keeps
   apart, since a build that is written for Caliper does not. */
INPUT(libcaliper.a AS_NEEDED(-lpthread -ldl))
