add_library(cali-bpf-report STATIC remarks.c)
target_link_libraries(cali-bpf-report PUBLIC cali-bpf-profile PkgConfig::JANSSON)
