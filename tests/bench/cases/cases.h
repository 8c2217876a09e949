/* The benchmark's cases. Each prints its rows of the table. */
#pragma once

void case_attached(void), case_paths(void), case_names(void);
void case_dormant(void), case_excluded(void), case_shared(void);
void case_solver(void), case_accuracy(void), case_query(void);

void case_direct(void), case_group_by(void), case_threads(void), case_in_process(void);
void case_ranks(void);
void case_attaching(void), case_bystander(void), case_samples(void), case_memory(void);
void case_trace(void), case_functions(void), case_reading(void), case_reduction(void);
void case_openmp(void), case_mpi_calls(void), case_mpi_solver(void);
void case_events(void), case_recipes(void);
