# Recordings on disk. Apart, since serve and top need nothing else of a session.
file(GLOB sources CONFIGURE_DEPENDS output/*.c)
add_library(cali-bpf-output STATIC ${sources})
target_link_libraries(cali-bpf-output PUBLIC cali-bpf-cali PRIVATE cali-bpf-recipes PkgConfig::ZLIB)

add_library(cali-bpf-session STATIC adapters.c destinations.c end_report.c options.c parts.c session.c)
target_link_libraries(cali-bpf-session PUBLIC cali-bpf-output cali-bpf-recipes PRIVATE PkgConfig::ZLIB)

# Apart, so that the collector gets no libbpf from here.
add_library(cali-bpf-record-options STATIC record_options.c)
target_link_libraries(cali-bpf-record-options PUBLIC cali-bpf-session cali-bpf-loader)
