add_subdirectory(profile)
add_subdirectory(report)
add_subdirectory(query)
add_subdirectory(cli)
