pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)

add_library(cali-bpf-profile STATIC
  error.c text.c                                           # shared by all the tools
  profile.c stats.c runs.c                                 # the profile
  samples.c tallies.c stacks.c                             # samples and named counters
  record.c lines.c reader.c writer.c                       # records and .cali streams
  schema.c encode.c decode.c context.c                     # between the two
  foreign.c metric.c spans.c                               # Caliper's own files
  series.c names.c summary.c ranks.c                       # attributes and ranks
  trace.c trace_file.c sink.c traced.c                     # traces
  main_program.c                                           # what a recording is about
  descriptor.c output.c resolve.c newest.c)                # files on disk
target_link_libraries(cali-bpf-profile PUBLIC cali-bpf-base PRIVATE PkgConfig::ZLIB)
