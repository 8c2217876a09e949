/* Caliper has a part of <caliper/cali.h> under this name. */
#include "cali.h"
