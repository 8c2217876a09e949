/* What --func costs, on a thousand functions that do next to nothing. */
#pragma once

typedef struct {
    double attach_s, detach_s;
    double call_ns, left_ns; /* all of a call, and the part that is reported as the function's */
} ProbeCost;

ProbeCost cost_of_function_probes(int rounds);
