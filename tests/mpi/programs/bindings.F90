! The same calls on two ranks through each of the three bindings, of 1, 10 and 100 integers.
#define EXCHANGE \
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error); sent = rank + 1; \
  call MPI_Irecv(got, 100, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, requests(1), error); \
  call MPI_Isend(sent, n, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, requests(2), error)
#define REDUCE \
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error); \
  call MPI_Allreduce(MPI_IN_PLACE, sent, n, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error); \
  if (got(n) /= 2 - rank .or. sent(n) /= 3 .or. error /= 0) stop 1

subroutine with_header(n)
  implicit none
  include 'mpif.h'
  integer :: n, rank, error, requests(2)
  integer, volatile :: sent(100), got(100)
  EXCHANGE
  REDUCE
end subroutine
subroutine with_module(n)
  use mpi
  implicit none
  integer :: n, rank, error, requests(2)
  integer, volatile :: sent(100), got(100)
  EXCHANGE
  REDUCE
end subroutine
subroutine with_f08(n)
  use mpi_f08
  implicit none
  integer :: n, rank, error
  integer, volatile :: sent(100), got(100)
  type(MPI_Request) :: requests(2)
  EXCHANGE
  REDUCE
end subroutine

program bindings
  use mpi
  implicit none
  integer :: error
  call MPI_Init(error)
  call with_header(1)
  call with_module(10)
  call with_f08(100)
  call MPI_Finalize(error)
end program
