/* An error handler throws, as MPI::ERRORS_THROW_EXCEPTIONS does; or with an argument it jumps, as
 * an interpreter's does. The next call is from deeper. */
#include <csetjmp>

extern "C" {
#include <mpi.h>
}

static __attribute__((noinline)) int call_from_below()
{
    volatile char room[1024] = {0};
    return MPI_Barrier(MPI_COMM_WORLD) + room[0];
}

static std::jmp_buf start;

// NOLINTBEGIN(cert-err52-cpp)
int main(int argc, char **)
{
    if (setjmp(start))
        return call_from_below() == 0 ? 0 : 2;
    mock_error_handler = [] { throw 1; };
    if (argc > 1)
        mock_error_handler = [] { std::longjmp(start, 1); };
    try {
        MPI_Barrier(nullptr);
    } catch (int) {
        return call_from_below();
    }
    return 1;
}
// NOLINTEND(cert-err52-cpp)
