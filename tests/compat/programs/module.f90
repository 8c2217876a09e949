! caliper_mod. Every number here is one that the test looks for.
program user
    use caliper_mod
    implicit none

    type(ConfigManager) :: mgr, wrong
    type(BufferedRegionProfile) :: profile
    type(Annotation) :: level
    type(ScopeAnnotation) :: scope
    character(len=40) :: padded = 'padded'
    integer(cali_id_t) :: bytes, iteration
    integer :: i

    wrong = ConfigManager_new()
    print '(3a)', 'before: [', wrong%error_msg(), ']'
    call wrong%add('runtime-reprot')
    if (wrong%error()) print '(2a)', 'error: ', wrong%error_msg()
    call wrong%delete

    mgr = ConfigManager()
    call mgr%set_default_parameter('output', 'out.cali')
    call mgr%add_option_spec('{"name": "mine", "category": "metric", "type": "bool", "query": ' // &
        '{"local": "LET n=first(sum#region.count), b=first(sum#bytes) SELECT sum(n), sum(b)"}}  ')
    call mgr%add('runtime-profile(group_by=solver,mine)   ')
    call mgr%start

    call cali_set_global_int_byname('cells', -64)
    call cali_set_global_double_byname('step', 0.5d0)
    call cali_set_global_string_byname('case', padded)
    call cali_begin_phase('setup')
    call cali_begin_region(padded)
    call cali_end_region('padded')
    call cali_end_phase('setup')

    bytes = cali_create_attribute('bytes', CALI_TYPE_INT, CALI_ATTR_AGGREGATABLE)
    iteration = cali_make_loop_iteration_attribute('steps')
    call cali_begin_string(cali_find_attribute('loop'), 'steps')
    call cali_begin_string_byname('solver', 'cg')
    do i = 1, 4
        call cali_begin_int(iteration, i)
        call cali_begin_comm_region('halo')
        call cali_set_int(bytes, i)
        call cali_end_comm_region('halo')
        call cali_end(iteration)
    end do
    call cali_end_byname('solver')
    call cali_end_byname('loop')

    level = Annotation('level', CALI_ATTR_NESTED)
    call level%begin(1)
    call level%set(2)
    scope = ScopeAnnotation_begin('scope')
    call scope%end
    call level%end
    call level%delete

    !$omp parallel do num_threads(4)
    do i = 1, 1000
        call cali_begin_region(repeat('x', 1 + mod(i, 2)))
        call cali_end_region(repeat('x', 1 + mod(i, 2)))
    end do

    call mgr%flush
    call ConfigManager_delete(mgr)

    profile = BufferedRegionProfile_new()
    call profile%start
    call cali_begin_region('nap')
    call execute_command_line('sleep 0.02')
    call cali_end_region('nap')
    call profile%stop
    call profile%fetch_inclusive_region_times
    print '(a,i0)', 'nap ', nint(1d6 * profile%region_time('nap'))
    print '(a,i0)', 'all ', nint(1d6 * profile%total_region_time())
    print '(a,i0)', 'elapsed ', nint(1d6 * profile%total_profiling_time())
    call profile%delete
end program
