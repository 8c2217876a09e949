! Caliper's Fortran interface, over the C one. Trailing blanks of a text are dropped.
! The procedures are recursive so that their variables are each thread's own.
module caliper_mod
    use, intrinsic :: iso_c_binding, only: c_associated, c_bool, c_char, c_double, c_f_pointer, &
        c_int, c_int64_t, c_null_char, c_null_ptr, c_ptr, c_size_t
    implicit none
    private

    integer, parameter, public :: cali_id_t = c_int64_t
    integer(cali_id_t), parameter, public :: cali_inv_id = -1

    integer(c_int), parameter, public :: cali_attr_default = 0, cali_attr_asvalue = 1, &
        cali_attr_nomerge = 2, cali_attr_scope_process = 12, cali_attr_scope_thread = 20, &
        cali_attr_skip_events = 64, cali_attr_hidden = 128, cali_attr_nested = 256, &
        cali_attr_global = 512, cali_attr_unaligned = 1024, cali_attr_aggregatable = 2048
    integer(c_int), parameter, public :: cali_type_inv = 0, cali_type_usr = 1, cali_type_int = 2, &
        cali_type_uint = 3, cali_type_string = 4, cali_type_addr = 5, cali_type_double = 6, &
        cali_type_bool = 7, cali_type_type = 8, cali_type_ptr = 9
    integer(c_int), parameter, public :: cali_flush_clear_buffers = 1

    public :: cali_init, cali_mpi_init, cali_flush, cali_config_preset, cali_config_set
    public :: cali_begin_region, cali_end_region, cali_begin_phase, cali_end_phase
    public :: cali_begin_comm_region, cali_end_comm_region
    public :: cali_create_attribute, cali_find_attribute, cali_make_loop_iteration_attribute
    public :: cali_begin_int, cali_begin_double, cali_begin_string, cali_end
    public :: cali_set_int, cali_set_double, cali_set_string
    public :: cali_begin_int_byname, cali_begin_double_byname, cali_begin_string_byname
    public :: cali_set_int_byname, cali_set_double_byname, cali_set_string_byname, cali_end_byname
    public :: cali_set_global_int_byname, cali_set_global_double_byname
    public :: cali_set_global_string_byname

    public :: scopeannotation, scopeannotation_begin, scopeannotation_end
    public :: annotation, annotation_new, annotation_new_with_properties, annotation_delete
    public :: annotation_begin, annotation_begin_int, annotation_begin_string, annotation_end
    public :: annotation_set, annotation_set_int, annotation_set_string
    public :: configmanager, configmanager_new, configmanager_delete, configmanager_add
    public :: configmanager_set_default_parameter, configmanager_set_default_parameter_for_config
    public :: configmanager_error, configmanager_error_msg
    public :: configmanager_start, configmanager_stop, configmanager_flush
    public :: bufferedregionprofile, bufferedregionprofile_new, bufferedregionprofile_delete
    public :: bufferedregionprofile_start, bufferedregionprofile_stop, bufferedregionprofile_clear
    public :: bufferedregionprofile_fetch_exclusive_region_times
    public :: bufferedregionprofile_fetch_inclusive_region_times
    public :: bufferedregionprofile_total_profiling_time, bufferedregionprofile_total_region_time
    public :: bufferedregionprofile_region_time

    type :: scopeannotation
        private
        integer(c_int64_t) :: name = 0 ! the library's record of it
    contains
        procedure :: end => scopeannotation_end
        procedure :: associated => scopeannotation_associated
    end type

    type :: annotation
        private
        character(len=:), allocatable :: name
        integer(c_int) :: properties = cali_attr_default
    contains
        procedure :: delete => annotation_delete
        procedure :: begin_int => annotation_begin_int
        procedure :: begin_string => annotation_begin_string
        procedure :: set_int => annotation_set_int
        procedure :: set_string => annotation_set_string
        procedure :: end => annotation_end
        procedure :: associated => annotation_associated
        generic :: begin => begin_int, begin_string
        generic :: set => set_int, set_string
    end type

    ! cali_ConfigManager
    type, bind(c) :: c_manager
        type(c_ptr) :: addr = c_null_ptr
        integer(c_int) :: idtor = 0
    end type

    type :: configmanager
        private
        type(c_manager) :: c
    contains
        procedure :: delete => configmanager_delete
        procedure :: set_default_parameter => configmanager_set_default_parameter
        procedure :: set_default_parameter_for_config => &
            configmanager_set_default_parameter_for_config
        procedure :: add_config_spec => configmanager_add_config_spec
        procedure :: add_option_spec => configmanager_add_option_spec
        procedure :: add => configmanager_add
        procedure :: error => configmanager_error
        procedure :: error_msg => configmanager_error_msg
        procedure :: start => configmanager_start
        procedure :: stop => configmanager_stop
        procedure :: flush => configmanager_flush
        procedure :: get_instance => configmanager_get_instance
        procedure :: set_instance => configmanager_set_instance
        procedure :: associated => configmanager_associated
    end type

    type :: bufferedregionprofile
        private
        type(c_ptr) :: c = c_null_ptr
    contains
        procedure :: delete => bufferedregionprofile_delete
        procedure :: start => bufferedregionprofile_start
        procedure :: stop => bufferedregionprofile_stop
        procedure :: clear => bufferedregionprofile_clear
        procedure :: fetch_exclusive_region_times => &
            bufferedregionprofile_fetch_exclusive_region_times
        procedure :: fetch_inclusive_region_times => &
            bufferedregionprofile_fetch_inclusive_region_times
        procedure :: total_profiling_time => bufferedregionprofile_total_profiling_time
        procedure :: total_region_time => bufferedregionprofile_total_region_time
        procedure :: region_time => bufferedregionprofile_region_time
        procedure :: associated => bufferedregionprofile_associated
    end type

    interface scopeannotation
        module procedure scopeannotation_begin
    end interface
    interface annotation
        module procedure annotation_new, annotation_new_with_properties
    end interface
    interface annotation_begin
        module procedure annotation_begin_int, annotation_begin_string
    end interface
    interface annotation_set
        module procedure annotation_set_int, annotation_set_string
    end interface
    interface configmanager
        module procedure configmanager_new
    end interface
    interface bufferedregionprofile
        module procedure bufferedregionprofile_new
    end interface

    ! The C functions. Those that take no text are called as they are.
    interface
        subroutine cali_init() bind(c, name='cali_init')
        end subroutine
        subroutine cali_flush(flush_opts) bind(c, name='cali_flush')
            import
            integer(c_int), value :: flush_opts
        end subroutine
        subroutine cali_begin_int(attr_id, val) bind(c, name='cali_begin_int')
            import
            integer(cali_id_t), value :: attr_id
            integer(c_int), value :: val
        end subroutine
        subroutine cali_begin_double(attr_id, val) bind(c, name='cali_begin_double')
            import
            integer(cali_id_t), value :: attr_id
            real(c_double), value :: val
        end subroutine
        subroutine cali_set_int(attr_id, val) bind(c, name='cali_set_int')
            import
            integer(cali_id_t), value :: attr_id
            integer(c_int), value :: val
        end subroutine
        subroutine cali_set_double(attr_id, val) bind(c, name='cali_set_double')
            import
            integer(cali_id_t), value :: attr_id
            real(c_double), value :: val
        end subroutine
        subroutine cali_end(attr_id) bind(c, name='cali_end')
            import
            integer(cali_id_t), value :: attr_id
        end subroutine
        subroutine c_config_preset(key, value) bind(c, name='cali_config_preset')
            import
            character(kind=c_char), intent(in) :: key(*), value(*)
        end subroutine
        subroutine c_config_set(key, value) bind(c, name='cali_config_set')
            import
            character(kind=c_char), intent(in) :: key(*), value(*)
        end subroutine
        function c_create_attribute(name, type, prop) bind(c, name='cali_create_attribute')
            import
            character(kind=c_char), intent(in) :: name(*)
            integer(c_int), value :: type, prop
            integer(cali_id_t) :: c_create_attribute
        end function
        function c_find_attribute(name) bind(c, name='cali_find_attribute')
            import
            character(kind=c_char), intent(in) :: name(*)
            integer(cali_id_t) :: c_find_attribute
        end function
        function c_make_loop_iteration_attribute(name) &
                bind(c, name='cali_make_loop_iteration_attribute')
            import
            character(kind=c_char), intent(in) :: name(*)
            integer(cali_id_t) :: c_make_loop_iteration_attribute
        end function
        subroutine c_begin_string(attr_id, val) bind(c, name='cali_begin_string')
            import
            integer(cali_id_t), value :: attr_id
            character(kind=c_char), intent(in) :: val(*)
        end subroutine
        subroutine c_set_string(attr_id, val) bind(c, name='cali_set_string')
            import
            integer(cali_id_t), value :: attr_id
            character(kind=c_char), intent(in) :: val(*)
        end subroutine
        subroutine c_end_byname(attr_name) bind(c, name='cali_end_byname')
            import
            character(kind=c_char), intent(in) :: attr_name(*)
        end subroutine
        subroutine c_set_global_int_byname(name, val) bind(c, name='cali_set_global_int_byname')
            import
            character(kind=c_char), intent(in) :: name(*)
            integer(c_int), value :: val
        end subroutine
        subroutine c_set_global_double_byname(name, val) &
                bind(c, name='cali_set_global_double_byname')
            import
            character(kind=c_char), intent(in) :: name(*)
            real(c_double), value :: val
        end subroutine
        subroutine c_set_global_string_byname(name, val) &
                bind(c, name='cali_set_global_string_byname')
            import
            character(kind=c_char), intent(in) :: name(*), val(*)
        end subroutine
        subroutine c_begin_int_byname(attr_name, val) bind(c, name='cali_begin_int_byname')
            import
            character(kind=c_char), intent(in) :: attr_name(*)
            integer(c_int), value :: val
        end subroutine
        subroutine c_set_int_byname(attr_name, val) bind(c, name='cali_set_int_byname')
            import
            character(kind=c_char), intent(in) :: attr_name(*)
            integer(c_int), value :: val
        end subroutine
        subroutine c_begin_double_byname(attr_name, val) bind(c, name='cali_begin_double_byname')
            import
            character(kind=c_char), intent(in) :: attr_name(*)
            real(c_double), value :: val
        end subroutine
        subroutine c_set_double_byname(attr_name, val) bind(c, name='cali_set_double_byname')
            import
            character(kind=c_char), intent(in) :: attr_name(*)
            real(c_double), value :: val
        end subroutine
        subroutine c_begin_string_byname(attr_name, val) bind(c, name='cali_begin_string_byname')
            import
            character(kind=c_char), intent(in) :: attr_name(*), val(*)
        end subroutine
        subroutine c_set_string_byname(attr_name, val) bind(c, name='cali_set_string_byname')
            import
            character(kind=c_char), intent(in) :: attr_name(*), val(*)
        end subroutine
        function c_begin(site, kind, text) bind(c, name='cali_usdt_begin')
            import
            type(c_ptr), value :: site
            integer(c_int), value :: kind
            character(kind=c_char), intent(in) :: text(*)
            integer(c_int64_t) :: c_begin
        end function
        subroutine c_end(site, kind, text) bind(c, name='cali_usdt_end')
            import
            type(c_ptr), value :: site
            integer(c_int), value :: kind
            character(kind=c_char), intent(in) :: text(*)
        end subroutine
        subroutine c_pop(name) bind(c, name='cali_usdt_pop')
            import
            integer(c_int64_t), value :: name
        end subroutine
        function c_manager_new(manager) bind(c, name='cali_ConfigManager_new')
            import
            type(c_manager) :: manager
            type(c_ptr) :: c_manager_new
        end function
        subroutine c_manager_delete(manager) bind(c, name='cali_ConfigManager_delete')
            import
            type(c_manager) :: manager
        end subroutine
        subroutine c_manager_start(manager) bind(c, name='cali_ConfigManager_start')
            import
            type(c_manager) :: manager
        end subroutine
        subroutine c_manager_stop(manager) bind(c, name='cali_ConfigManager_stop')
            import
            type(c_manager) :: manager
        end subroutine
        subroutine c_manager_flush(manager) bind(c, name='cali_ConfigManager_flush')
            import
            type(c_manager) :: manager
        end subroutine
        subroutine c_manager_add(manager, config) bind(c, name='cali_ConfigManager_add')
            import
            type(c_manager) :: manager
            character(kind=c_char), intent(in) :: config(*)
        end subroutine
        subroutine c_manager_add_config_spec(manager, config) &
                bind(c, name='cali_ConfigManager_add_config_spec')
            import
            type(c_manager) :: manager
            character(kind=c_char), intent(in) :: config(*)
        end subroutine
        subroutine c_manager_add_option_spec(manager, config) &
                bind(c, name='cali_ConfigManager_add_option_spec')
            import
            type(c_manager) :: manager
            character(kind=c_char), intent(in) :: config(*)
        end subroutine
        subroutine c_manager_default(manager, option, val) &
                bind(c, name='cali_ConfigManager_set_default_parameter')
            import
            type(c_manager) :: manager
            character(kind=c_char), intent(in) :: option(*), val(*)
        end subroutine
        subroutine c_manager_default_for(manager, config, option, val) &
                bind(c, name='cali_ConfigManager_set_default_parameter_for_config')
            import
            type(c_manager) :: manager
            character(kind=c_char), intent(in) :: config(*), option(*), val(*)
        end subroutine
        function c_manager_error(manager) bind(c, name='cali_ConfigManager_error')
            import
            type(c_manager) :: manager
            logical(c_bool) :: c_manager_error
        end function
        function c_manager_error_text(manager) bind(c, name='cali_bpf_manager_error_text')
            import
            type(c_manager) :: manager
            type(c_ptr) :: c_manager_error_text
        end function
        function c_profile_new() bind(c, name='cali_bpf_region_profile_new')
            import
            type(c_ptr) :: c_profile_new
        end function
        function c_profile_start(profile) bind(c, name='cali_bpf_region_profile_start')
            import
            type(c_ptr), value :: profile
            integer(c_int) :: c_profile_start
        end function
        subroutine c_profile_free(profile) bind(c, name='cali_bpf_region_profile_free')
            import
            type(c_ptr), value :: profile
        end subroutine
        subroutine c_profile_stop(profile) bind(c, name='cali_bpf_region_profile_stop')
            import
            type(c_ptr), value :: profile
        end subroutine
        subroutine c_profile_clear(profile) bind(c, name='cali_bpf_region_profile_clear')
            import
            type(c_ptr), value :: profile
        end subroutine
        subroutine c_profile_fetch(profile, inclusive, attribute) &
                bind(c, name='cali_bpf_region_profile_fetch')
            import
            type(c_ptr), value :: profile
            logical(c_bool), value :: inclusive
            character(kind=c_char), intent(in) :: attribute(*)
        end subroutine
        function c_profile_seconds(profile, name) bind(c, name='cali_bpf_region_profile_seconds')
            import
            type(c_ptr), value :: profile
            character(kind=c_char), intent(in) :: name(*)
            real(c_double) :: c_profile_seconds
        end function
        function c_profile_total(profile) bind(c, name='cali_bpf_region_profile_total_seconds')
            import
            type(c_ptr), value :: profile
            real(c_double) :: c_profile_total
        end function
        function c_profile_elapsed(profile) bind(c, name='cali_bpf_region_profile_elapsed_seconds')
            import
            type(c_ptr), value :: profile
            real(c_double) :: c_profile_elapsed
        end function
        function c_strlen(text) bind(c, name='strlen')
            import
            type(c_ptr), value :: text
            integer(c_size_t) :: c_strlen
        end function
    end interface

    ! cali_abi_kind
    integer(c_int), parameter :: region_kind = 0, phase_kind = 1, comm_region_kind = 2

contains

    pure recursive function c_text(text)
        character(len=*), intent(in) :: text
        character(len=len_trim(text) + 1, kind=c_char) :: c_text
        c_text = text
        c_text(len(c_text):) = c_null_char
    end function

    ! ---- Regions. Their names are copied on the stack, since c_text's result is allocated. ----

    recursive subroutine mark(begins, kind, name)
        logical, intent(in) :: begins
        integer(c_int), intent(in) :: kind
        character(len=*), intent(in) :: name
        character(len=len_trim(name) + 1, kind=c_char) :: text
        integer(c_int64_t) :: begun
        text = name
        text(len(text):) = c_null_char
        if (begins) then
            begun = c_begin(c_null_ptr, kind, text)
        else
            call c_end(c_null_ptr, kind, text)
        end if
    end subroutine

    recursive subroutine cali_begin_region(name)
        character(len=*), intent(in) :: name
        call mark(.true., region_kind, name)
    end subroutine

    recursive subroutine cali_end_region(name)
        character(len=*), intent(in) :: name
        call mark(.false., region_kind, name)
    end subroutine

    recursive subroutine cali_begin_phase(name)
        character(len=*), intent(in) :: name
        call mark(.true., phase_kind, name)
    end subroutine

    recursive subroutine cali_end_phase(name)
        character(len=*), intent(in) :: name
        call mark(.false., phase_kind, name)
    end subroutine

    recursive subroutine cali_begin_comm_region(name)
        character(len=*), intent(in) :: name
        call mark(.true., comm_region_kind, name)
    end subroutine

    recursive subroutine cali_end_comm_region(name)
        character(len=*), intent(in) :: name
        call mark(.false., comm_region_kind, name)
    end subroutine

    recursive function scopeannotation_begin(name) result(outcome)
        character(len=*), intent(in) :: name
        type(scopeannotation) :: outcome
        outcome%name = c_begin(c_null_ptr, region_kind, c_text(name))
    end function

    recursive subroutine scopeannotation_end(obj)
        class(scopeannotation) :: obj
        call c_pop(obj%name)
        obj%name = 0
    end subroutine

    recursive function scopeannotation_associated(obj) result(outcome)
        class(scopeannotation), intent(in) :: obj
        logical :: outcome
        outcome = obj%name /= 0
    end function

    ! ---- Settings and attributes ----

    ! The rank comes from the launcher's environment, so MPI needs no set-up of its own.
    recursive subroutine cali_mpi_init()
        call cali_init()
    end subroutine

    recursive subroutine cali_config_preset(key, value)
        character(len=*), intent(in) :: key, value
        call c_config_preset(c_text(key), c_text(value))
    end subroutine

    recursive subroutine cali_config_set(key, value)
        character(len=*), intent(in) :: key, value
        call c_config_set(c_text(key), c_text(value))
    end subroutine

    recursive function cali_create_attribute(name, type, prop) result(outcome)
        character(len=*), intent(in) :: name
        integer(c_int), intent(in) :: type, prop
        integer(cali_id_t) :: outcome
        outcome = c_create_attribute(c_text(name), type, prop)
    end function

    recursive function cali_find_attribute(name) result(outcome)
        character(len=*), intent(in) :: name
        integer(cali_id_t) :: outcome
        outcome = c_find_attribute(c_text(name))
    end function

    recursive function cali_make_loop_iteration_attribute(name) result(outcome)
        character(len=*), intent(in) :: name
        integer(cali_id_t) :: outcome
        outcome = c_make_loop_iteration_attribute(c_text(name))
    end function

    recursive subroutine cali_begin_string(attr_id, val)
        integer(cali_id_t), intent(in) :: attr_id
        character(len=*), intent(in) :: val
        call c_begin_string(attr_id, c_text(val))
    end subroutine

    recursive subroutine cali_set_string(attr_id, val)
        integer(cali_id_t), intent(in) :: attr_id
        character(len=*), intent(in) :: val
        call c_set_string(attr_id, c_text(val))
    end subroutine

    recursive subroutine cali_end_byname(attr_name)
        character(len=*), intent(in) :: attr_name
        call c_end_byname(c_text(attr_name))
    end subroutine

    recursive subroutine cali_set_global_int_byname(name, val)
        character(len=*), intent(in) :: name
        integer(c_int), intent(in) :: val
        call c_set_global_int_byname(c_text(name), val)
    end subroutine

    recursive subroutine cali_set_global_double_byname(name, val)
        character(len=*), intent(in) :: name
        real(c_double), intent(in) :: val
        call c_set_global_double_byname(c_text(name), val)
    end subroutine

    recursive subroutine cali_set_global_string_byname(name, val)
        character(len=*), intent(in) :: name, val
        call c_set_global_string_byname(c_text(name), c_text(val))
    end subroutine

    recursive subroutine cali_begin_int_byname(attr_name, val)
        character(len=*), intent(in) :: attr_name
        integer(c_int), intent(in) :: val
        call c_begin_int_byname(c_text(attr_name), val)
    end subroutine

    recursive subroutine cali_set_int_byname(attr_name, val)
        character(len=*), intent(in) :: attr_name
        integer(c_int), intent(in) :: val
        call c_set_int_byname(c_text(attr_name), val)
    end subroutine

    recursive subroutine cali_begin_double_byname(attr_name, val)
        character(len=*), intent(in) :: attr_name
        real(c_double), intent(in) :: val
        call c_begin_double_byname(c_text(attr_name), val)
    end subroutine

    recursive subroutine cali_set_double_byname(attr_name, val)
        character(len=*), intent(in) :: attr_name
        real(c_double), intent(in) :: val
        call c_set_double_byname(c_text(attr_name), val)
    end subroutine

    recursive subroutine cali_begin_string_byname(attr_name, val)
        character(len=*), intent(in) :: attr_name, val
        call c_begin_string_byname(c_text(attr_name), c_text(val))
    end subroutine

    recursive subroutine cali_set_string_byname(attr_name, val)
        character(len=*), intent(in) :: attr_name, val
        call c_set_string_byname(c_text(attr_name), c_text(val))
    end subroutine

    recursive function annotation_new(key) result(outcome)
        character(len=*), intent(in) :: key
        type(annotation) :: outcome
        outcome%name = trim(key)
    end function

    recursive function annotation_new_with_properties(key, properties) result(outcome)
        character(len=*), intent(in) :: key
        integer(c_int), intent(in) :: properties
        type(annotation) :: outcome
        outcome%name = trim(key)
        outcome%properties = properties
    end function

    recursive subroutine annotation_delete(obj)
        class(annotation) :: obj
        if (allocated(obj%name)) deallocate(obj%name)
    end subroutine

    recursive function annotation_associated(obj) result(outcome)
        class(annotation), intent(in) :: obj
        logical :: outcome
        outcome = allocated(obj%name)
    end function

    ! The attribute is made by the first value, of that value's type.
    recursive function id_of(obj, type) result(outcome)
        class(annotation), intent(in) :: obj
        integer(c_int), intent(in) :: type
        integer(cali_id_t) :: outcome
        outcome = cali_inv_id
        if (allocated(obj%name)) outcome = cali_create_attribute(obj%name, type, obj%properties)
    end function

    recursive subroutine annotation_begin_int(obj, val)
        class(annotation), intent(in) :: obj
        integer(c_int), intent(in) :: val
        call cali_begin_int(id_of(obj, cali_type_int), val)
    end subroutine

    recursive subroutine annotation_begin_string(obj, val)
        class(annotation), intent(in) :: obj
        character(len=*), intent(in) :: val
        call cali_begin_string(id_of(obj, cali_type_string), val)
    end subroutine

    recursive subroutine annotation_set_int(obj, val)
        class(annotation), intent(in) :: obj
        integer(c_int), intent(in) :: val
        call cali_set_int(id_of(obj, cali_type_int), val)
    end subroutine

    recursive subroutine annotation_set_string(obj, val)
        class(annotation), intent(in) :: obj
        character(len=*), intent(in) :: val
        call cali_set_string(id_of(obj, cali_type_string), val)
    end subroutine

    recursive subroutine annotation_end(obj)
        class(annotation), intent(in) :: obj
        call cali_end(id_of(obj, cali_type_inv))
    end subroutine

    ! ---- ConfigManager ----

    recursive function configmanager_new() result(outcome)
        type(configmanager) :: outcome
        type(c_ptr) :: same
        same = c_manager_new(outcome%c)
    end function

    recursive subroutine configmanager_delete(obj)
        class(configmanager) :: obj
        call c_manager_delete(obj%c)
        obj%c%addr = c_null_ptr
    end subroutine

    recursive function configmanager_associated(obj) result(outcome)
        class(configmanager), intent(in) :: obj
        logical :: outcome
        outcome = c_associated(obj%c%addr)
    end function

    recursive subroutine configmanager_set_default_parameter(obj, option, val)
        class(configmanager) :: obj
        character(len=*), intent(in) :: option, val
        call c_manager_default(obj%c, c_text(option), c_text(val))
    end subroutine

    recursive subroutine configmanager_set_default_parameter_for_config(obj, config, option, val)
        class(configmanager) :: obj
        character(len=*), intent(in) :: config, option, val
        call c_manager_default_for(obj%c, c_text(config), c_text(option), c_text(val))
    end subroutine

    recursive subroutine configmanager_add(obj, config)
        class(configmanager) :: obj
        character(len=*), intent(in) :: config
        call c_manager_add(obj%c, c_text(config))
    end subroutine

    recursive subroutine configmanager_add_config_spec(obj, spec)
        class(configmanager) :: obj
        character(len=*), intent(in) :: spec
        call c_manager_add_config_spec(obj%c, c_text(spec))
    end subroutine

    recursive subroutine configmanager_add_option_spec(obj, spec)
        class(configmanager) :: obj
        character(len=*), intent(in) :: spec
        call c_manager_add_option_spec(obj%c, c_text(spec))
    end subroutine

    recursive function configmanager_get_instance(obj) result(cxxptr)
        class(configmanager), intent(in) :: obj
        type(c_ptr) :: cxxptr
        cxxptr = obj%c%addr
    end function

    recursive subroutine configmanager_set_instance(obj, cxxmem)
        class(configmanager), intent(inout) :: obj
        type(c_ptr), intent(in) :: cxxmem
        obj%c%addr = cxxmem
    end subroutine

    recursive function configmanager_error(obj) result(outcome)
        class(configmanager) :: obj
        logical :: outcome
        outcome = c_manager_error(obj%c)
    end function

    recursive function configmanager_error_msg(obj) result(outcome)
        class(configmanager) :: obj
        character(len=:), allocatable :: outcome
        type(c_ptr) :: text
        character(kind=c_char), pointer :: bytes(:)
        text = c_manager_error_text(obj%c)
        call c_f_pointer(text, bytes, [c_strlen(text)])
        allocate(character(len=size(bytes)) :: outcome)
        if (size(bytes) > 0) outcome = transfer(bytes, outcome)
    end function

    recursive subroutine configmanager_start(obj)
        class(configmanager) :: obj
        call c_manager_start(obj%c)
    end subroutine

    recursive subroutine configmanager_stop(obj)
        class(configmanager) :: obj
        call c_manager_stop(obj%c)
    end subroutine

    recursive subroutine configmanager_flush(obj)
        class(configmanager) :: obj
        call c_manager_flush(obj%c)
    end subroutine

    ! ---- BufferedRegionProfile ----

    recursive function bufferedregionprofile_new() result(outcome)
        type(bufferedregionprofile) :: outcome
        outcome%c = c_profile_new()
    end function

    recursive subroutine bufferedregionprofile_delete(obj)
        class(bufferedregionprofile) :: obj
        call c_profile_free(obj%c)
        obj%c = c_null_ptr
    end subroutine

    recursive function bufferedregionprofile_associated(obj) result(outcome)
        class(bufferedregionprofile), intent(in) :: obj
        logical :: outcome
        outcome = c_associated(obj%c)
    end function

    recursive subroutine bufferedregionprofile_start(obj)
        class(bufferedregionprofile) :: obj
        integer(c_int) :: status
        status = c_profile_start(obj%c) ! a missing collector is told on stderr
    end subroutine

    recursive subroutine bufferedregionprofile_stop(obj)
        class(bufferedregionprofile) :: obj
        call c_profile_stop(obj%c)
    end subroutine

    recursive subroutine bufferedregionprofile_clear(obj)
        class(bufferedregionprofile) :: obj
        call c_profile_clear(obj%c)
    end subroutine

    recursive subroutine bufferedregionprofile_fetch_exclusive_region_times(obj)
        class(bufferedregionprofile) :: obj
        call c_profile_fetch(obj%c, .false._c_bool, c_null_char)
    end subroutine

    recursive subroutine bufferedregionprofile_fetch_inclusive_region_times(obj)
        class(bufferedregionprofile) :: obj
        call c_profile_fetch(obj%c, .true._c_bool, c_null_char)
    end subroutine

    recursive function bufferedregionprofile_total_profiling_time(obj) result(outcome)
        class(bufferedregionprofile), intent(in) :: obj
        real(c_double) :: outcome
        outcome = c_profile_elapsed(obj%c)
    end function

    recursive function bufferedregionprofile_total_region_time(obj) result(outcome)
        class(bufferedregionprofile), intent(in) :: obj
        real(c_double) :: outcome
        outcome = c_profile_total(obj%c)
    end function

    recursive function bufferedregionprofile_region_time(obj, region) result(outcome)
        class(bufferedregionprofile), intent(in) :: obj
        character(len=*), intent(in) :: region
        real(c_double) :: outcome
        outcome = c_profile_seconds(obj%c, c_text(region))
    end function

end module caliper_mod
