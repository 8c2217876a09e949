add_library(cali-bpf-top STATIC browser.c outline.c screen.c)
target_link_libraries(cali-bpf-top PUBLIC cali-bpf-analysis cali-bpf-report PRIVATE cali-bpf-output)
