# The cases that depend on the kernel: on its verifier, hooks, structures and file systems. These are
# what the guests run by default. A new BPF program, or an option that loads other code, adds a case.
function(kernel_cases program)
  add_test(NAME kernel/${program} CONFIGURATIONS guest COMMAND test-${program} ${ARGN})
  set_tests_properties(kernel/${program} PROPERTIES LABELS kernel TIMEOUT 600)
endfunction()

# Each form of the fold that the verifier has to pass.
kernel_cases(counting nested_regions_under_* threads storm_of_signals loop_and_its_slowest_iteration)
kernel_cases(attributes group_by_one_attribute aggregatable_values_are_summed)
kernel_cases(trace every_mark_is_a_record drops_are_*)
kernel_cases(counters exact_counters a_call_that_never_returns_* a_metered_counter_*)
kernel_cases(sampling whole_* cpu_time_in_* waits_add_up_* exec_gives_*)
kernel_cases(functions calls_of_every_kind among_marks_* children_* a_later_bystander_* pairs_*)

# Uprobes and their semaphores.
kernel_cases(attach late_attach_shows_the_true_path threads_that_sit_* bystanders_* two_recordings_*)
kernel_cases(hazards last_marks_* or_by_the_loader* code_copied_around_* a_bystander_* a_file_loses_*
             a_thread_without_the_counter_* nor_does_one_skipped_end*)
kernel_cases(traps no_hit_is_counted_twice a_bystander_* a_program_that_copies_* a_cpu_that_comes_*)
kernel_cases(damage seccomp_filter)
kernel_cases(places deleted_binary* overlayfs* one_file_in_two_overlays *_namespace)

# Forks, exits and the scheduler, whose hooks and fields differ.
kernel_cases(children forked_child* vforked_child* child_runs_a_new_program)
kernel_cases(endings every_ending* ending_takes_* exec_into_* main_thread_leaves_*)
kernel_cases(descendants fatal_signal_of_a_descendant_*)
kernel_cases(time sleeping_spinning_* waiting_for_a_cpu user_against_system_time)
kernel_cases(stress under_run)
kernel_cases(collector_endings no_ending_loses_a_mark*)

# Maps, perf buffers, scopes and privileges.
kernel_cases(growth all_threads_at_once names_wait_*)
kernel_cases(names name_on_an_untouched_page)
kernel_cases(sharing each_rank_* a_signal_ends_* options_hold_*)
kernel_cases(events)
kernel_cases(watch)
kernel_cases(cgroup members_and_nobody_else process_that_is_moved_in)
kernel_cases(system_wide library_that_was_never_seen process_in_a_container reused_pid_is_another_*)
kernel_cases(errors capabilities_* no_btf)
kernel_cases(inspect doctor)
kernel_cases(fallback this_kernel_*)
if(CALI_BPF_SERVE)
  kernel_cases(service)
endif()
