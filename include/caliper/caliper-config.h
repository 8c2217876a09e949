/* The version of Caliper whose interface these headers have. None of its CALIPER_HAVE_ is set.
 * It must have no semicolon: projects read it into a CMake variable, which they do not quote. */
#ifndef CALIPER_CONFIG_H
#define CALIPER_CONFIG_H

#define CALIPER_MAJOR_VERSION 2
#define CALIPER_MINOR_VERSION 15
#define CALIPER_PATCH_VERSION 0
#define CALIPER_VERSION "2.15.0-cali-bpf"

/* Tells these headers from Caliper's own. */
#define CALIPER_IS_CALI_BPF 1

#endif
