/* What the workload does between its marks. It is the same machine code in every build. */
#pragma once

/* Each step needs the last one's result, so neither caches nor a busy sibling core matter much. */
void work_chain(long steps);

/* Damped Jacobi iteration for Poisson's equation, on so many rows of a grid, round and round. */
void work_smooth(long rows);
void work_compare(long rows);
void work_relax(long rows);
