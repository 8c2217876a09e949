/* An error handler throws, as MPI::ERRORS_THROW_EXCEPTIONS does. The next call is from deeper. */
extern "C" {
#include <mpi.h>
}

static __attribute__((noinline)) int call_from_below()
{
    volatile char room[1024] = {0};
    return MPI_Barrier(MPI_COMM_WORLD) + room[0];
}

int main()
{
    mock_error_handler = [] { throw 1; };
    try {
        MPI_Barrier(nullptr);
    } catch (int) {
        return call_from_below();
    }
    return 1;
}
