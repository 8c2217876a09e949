cmake_minimum_required(VERSION 3.20)
project(hottest LANGUAGES C)

find_package(cali-bpf REQUIRED)
add_executable(hottest hottest.c)
target_link_libraries(hottest PRIVATE cali-bpf::library)
