pkg_check_modules(SMARTCOLS REQUIRED IMPORTED_TARGET smartcols)

add_library(cali-bpf-report STATIC
  report.c ranks.c view.c columns.c identity.c remarks.c  # what to show
  attributes.c loops.c async.c                            # attributes and time series
  coverage.c counters.c counter_text.c counter_json.c     # named counters
  costs.c sampled.c sampled_text.c sampled_data.c         # samples
  source.c
  human.c header.c grid.c csv.c json.c cell.c labels.c)   # how
target_link_libraries(cali-bpf-report
  PUBLIC cali-bpf-profile PkgConfig::JANSSON
  PRIVATE PkgConfig::SMARTCOLS)
