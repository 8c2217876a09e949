pkg_check_modules(SMARTCOLS REQUIRED IMPORTED_TARGET smartcols)

add_library(cali-bpf-report STATIC
  report.c ranks.c view.c columns.c identity.c remarks.c  # what to show
  attributes.c loops.c                                    # attributes and time series
  human.c header.c grid.c csv.c json.c cell.c)            # how
target_link_libraries(cali-bpf-report
  PUBLIC cali-bpf-profile PkgConfig::JANSSON
  PRIVATE PkgConfig::SMARTCOLS)
