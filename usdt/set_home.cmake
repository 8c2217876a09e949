# Run by `cmake --install`: tells an installed annotation library where the collector is, by writing
# over the directory that follows the label in load.c. A program that links the static library has
# nothing else to go by, and the prefix may be chosen only now.
function(cali_usdt_set_home library directory)
  foreach(path library directory)
    get_filename_component(${path} "${${path}}" ABSOLUTE BASE_DIR "${CMAKE_INSTALL_PREFIX}")
  endforeach()
  set(library "$ENV{DESTDIR}${library}")
  file(READ "${library}" bytes HEX)
  string(FIND "${bytes}" "63616c6901646972" label)
  string(LENGTH "${directory}" length)
  if(label LESS 0 OR length GREATER_EQUAL 1024)
    message(FATAL_ERROR "cannot write the collector's directory into ${library}")
  endif()
  math(EXPR offset "${label} / 2 + 8")
  execute_process(COMMAND printf %s "${directory}"
                  COMMAND dd ibs=1024 iflag=fullblock conv=sync,notrunc oflag=seek_bytes
                          seek=${offset} status=none "of=${library}"
                  COMMAND_ERROR_IS_FATAL ANY)
endfunction()
