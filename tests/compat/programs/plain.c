/* A C program of Caliper's users. */
#include <caliper/cali.h>
#include <caliper/cali_datatracker.h>
#include <caliper/caliper-config.h>

#if CALIPER_MAJOR_VERSION != 2
#error "not Caliper 2"
#endif

int main(void)
{
    const size_t dimensions[] = {3, 5};
    CALI_MARK_FUNCTION_BEGIN;
    char *bytes = malloc(100);
    CALI_DATATRACKER_TRACK(bytes, 100);
    void *grid = cali_datatracker_allocate_dimensional("grid", sizeof(double), dimensions, 2);
    cali_datatracker_free(grid);
    CALI_DATATRACKER_UNTRACK(bytes);
    free(bytes);
    CALI_MARK_FUNCTION_END;
    return 0;
}
