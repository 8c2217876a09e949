# What is installed beside the programs and libraries, and the .deb or RPM of it all.
if(EXISTS /etc/debian_version)
  set(CPACK_GENERATOR DEB CACHE STRING "The package's format: DEB or RPM")
else()
  set(CPACK_GENERATOR RPM CACHE STRING "The package's format: DEB or RPM")
endif()

set(docs ${PROJECT_SOURCE_DIR}/docs)
foreach(section 1 5)
  install(DIRECTORY ${docs}/man/ DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section}
          FILES_MATCHING PATTERN *.${section})
endforeach()
install(DIRECTORY ${docs} DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN man EXCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)

install(FILES completion.bash RENAME cali-bpf
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
# Debian's zsh looks for a package's completions in a folder of its own.
if(CMAKE_INSTALL_PREFIX STREQUAL /usr AND CPACK_GENERATOR STREQUAL DEB)
  set(zsh_folder vendor-completions)
else()
  set(zsh_folder site-functions)
endif()
install(FILES completion.zsh RENAME _cali-bpf DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${zsh_folder})

# /usr is in every search path already, and unloading a module could take it out.
if(NOT CMAKE_INSTALL_PREFIX STREQUAL /usr)
  set(module_dir ${CMAKE_INSTALL_FULL_DATADIR}/modulefiles/cali-bpf)
  file(RELATIVE_PATH module_to_prefix ${module_dir} ${CMAKE_INSTALL_PREFIX}/)
  configure_file(modulefile.in modulefile @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/modulefile RENAME ${PROJECT_VERSION}
          DESTINATION ${CMAKE_INSTALL_DATADIR}/modulefiles/cali-bpf)
endif()

set(CPACK_PACKAGE_CONTACT "The cali-bpf project" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGING_INSTALL_PREFIX ${CMAKE_INSTALL_PREFIX})
set(CPACK_STRIP_FILES ON)
set(description "Times the regions that a program marks with Caliper-style macros, while it runs.
Holds the cali-bpf command, and the libraries and headers to build with.")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION ${description})
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY >=)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_DESCRIPTION ${description})
set(CPACK_RPM_PACKAGE_GROUP Development/Tools)
set(CPACK_RPM_PACKAGE_LICENSE "MIT AND (MIT OR GPL-2.0-only)")
set(CPACK_RPM_PACKAGE_RELEASE_DIST ON)
set(CPACK_RPM_PACKAGE_VENDOR ${CPACK_PACKAGE_CONTACT})
set(CPACK_PACKAGE_RELOCATABLE OFF) # the systemd unit and the libraries hold the prefix
set(CPACK_RPM_USER_FILELIST "%license ${CMAKE_INSTALL_FULL_DOCDIR}/copyright")
# Folders that other packages own.
set(lib ${CMAKE_INSTALL_FULL_LIBDIR})
set(man ${CMAKE_INSTALL_FULL_MANDIR})
set(share ${CMAKE_INSTALL_FULL_DATADIR})
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
    ${lib} ${lib}/cmake ${lib}/pkgconfig ${man} ${man}/man1 ${man}/man5
    ${share}/bash-completion ${share}/bash-completion/completions
    ${share}/zsh ${share}/zsh/site-functions
    ${CMAKE_INSTALL_PREFIX}/lib/systemd ${CMAKE_INSTALL_PREFIX}/lib/systemd/system)
# The drop-in prefix must not satisfy a package that requires Caliper, and plug-ins are private.
set(CPACK_RPM_SPEC_MORE_DEFINE
    "%global __provides_exclude_from ^${lib}/(cali-bpf/.*|lib[^/]*[.]so)$
%global _build_id_links none")

set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
