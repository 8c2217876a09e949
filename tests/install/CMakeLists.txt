# use.sh compiles this. Here it gets the project's warnings and lint.
add_library(install-counted OBJECT counted.c)
target_link_libraries(install-counted PRIVATE cali-usdt)

foreach(check links layers features lacking)
  add_test(NAME install/${check} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${check}.sh ${PROJECT_SOURCE_DIR})
  set_tests_properties(install/${check} PROPERTIES LABELS install TIMEOUT 300 SKIP_RETURN_CODE 77)
endforeach()

# A sanitized library cannot be linked the way that the README says.
if(CALI_BPF_SANITIZE)
  return()
endif()

foreach(method cali-usdt cali-usdt-shared cmake)
  add_test(NAME install/${method} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh
           ${PROJECT_BINARY_DIR} ${CMAKE_INSTALL_LIBDIR} ${method})
  set_tests_properties(install/${method} PROPERTIES LABELS install TIMEOUT 300)
endforeach()

foreach(shell bash zsh)
  add_test(NAME install/${shell} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/completion.sh
           ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${shell})
  set_tests_properties(install/${shell} PROPERTIES LABELS install TIMEOUT 300)
endforeach()
