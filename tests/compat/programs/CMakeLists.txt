# A project that knows only of Caliper. LANGUAGE and SOURCE say what to build.
cmake_minimum_required(VERSION 3.20)
project(user LANGUAGES ${LANGUAGE})

find_package(caliper 2.8 REQUIRED)
add_executable(program ${SOURCE})
target_link_libraries(program PRIVATE caliper ${ALSO})
