pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)

add_library(cali-bpf-profile STATIC
  error.c text.c lines.c                             # shared by all the tools
  profile.c append.c samples.c runs.c main_program.c # the profile
  intervals.c
  metrics.c stats.c series.c tallies.c               # the numbers in a row
  value.c record.c reader.c writer.c                 # records and .cali streams
  reader_nodes.c reader_plain.c
  schema.c encode.c decode.c context.c               # between profiles and records
  names.c summary.c stacks.c
  foreign.c foreign_metric.c spans.c traced.c        # rows from Caliper's files, and from traces
  trace.c trace_values.c trace_records.c             # writing traces
  trace_file.c sink.c
  draft.c stamp.c procfs.c jobs.c
  ranks.c descriptor.c output.c resolve.c newest.c)  # files on disk, and their names
target_link_libraries(cali-bpf-profile PUBLIC cali-bpf-base PRIVATE PkgConfig::ZLIB)
