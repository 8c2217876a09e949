# Part of cali-bpf's build, and also a project of its own that uses an installed cali-bpf.
cmake_minimum_required(VERSION 3.20)
project(cali-bpf-examples LANGUAGES C)

if(NOT TARGET cali-bpf::usdt)
  find_package(cali-bpf REQUIRED)
endif()

# They need none of the definitions that cali-bpf itself is built with.
set_directory_properties(PROPERTIES COMPILE_DEFINITIONS "")

add_executable(heat heat.c)
target_link_libraries(heat PRIVATE cali-bpf::usdt)
add_executable(adapt adapt.c)
target_link_libraries(adapt PRIVATE cali-bpf::usdt)

include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
  add_executable(primes primes.cpp)
  target_link_libraries(primes PRIVATE cali-bpf::usdt)
endif()
