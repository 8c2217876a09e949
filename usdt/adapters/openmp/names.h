/* What a parallel region is called: "omp parallel", and where to find it. */
#pragma once

#include "usdt/teams.h"

#define REGION_NAME_SIZE 512

/* Slow: it may read the module's file. */
void cali_openmp_name_region(const struct team *team, char name[REGION_NAME_SIZE]);
