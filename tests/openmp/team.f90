program team
  use caliper_mod
  use omp_lib
  implicit none
  integer :: i, total
  integer(omp_lock_kind) :: own

  total = 0
  call omp_init_lock(own)
  call cali_begin_region('solve')
  !$omp parallel num_threads(3)
  !$omp do
  do i = 1, 12
    call cali_begin_region('leaf')
    call omp_set_lock(own)
    total = total + i
    call omp_unset_lock(own)
    call cali_end_region('leaf')
  end do
  !$omp end parallel
  call cali_end_region('solve')
  if (total /= 78) error stop
end program
