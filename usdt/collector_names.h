/* How a program finds the in-process collector, and the `cali-bpf run` that it collects for. */
#pragma once

#define COLLECTOR_FILE "libcali-collector.so"
#define COLLECTOR_VARIABLE "CALI_BPF_COLLECTOR_FILE"
/* The name of a memory file, and then a path to it. */
#define TABLES_VARIABLE "CALI_BPF_TABLES"
