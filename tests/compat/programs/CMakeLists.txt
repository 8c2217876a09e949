# A project that knows only of Caliper. LANGUAGE and SOURCE say what to build.
cmake_minimum_required(VERSION 3.20)
project(user LANGUAGES ${LANGUAGE})

find_package(caliper 2.8 REQUIRED)
# As Conduit and Ascent look for Adiak, with no quotes.
file(READ ${caliper_INCLUDE_PATH}/caliper/caliper-config.h header)
string(FIND ${header} "#define CALIPER_HAVE_ADIAK" found)
add_executable(program ${SOURCE})
target_link_libraries(program PRIVATE caliper ${ALSO})
