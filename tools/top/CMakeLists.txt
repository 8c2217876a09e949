add_library(cali-bpf-top STATIC browser.c figures.c outline.c page.c picker.c)
target_link_libraries(cali-bpf-top PUBLIC cali-bpf-analysis cali-bpf-report)
