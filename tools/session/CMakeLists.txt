add_library(cali-bpf-session STATIC config.c end_report.c options.c recipes.c session.c terms.c)
target_link_libraries(cali-bpf-session PUBLIC cali-bpf-report PRIVATE cali-bpf-query)

# Apart, so that the collector gets no libbpf from here.
add_library(cali-bpf-record-options STATIC record_options.c)
target_link_libraries(cali-bpf-record-options PUBLIC cali-bpf-session cali-bpf-loader)
