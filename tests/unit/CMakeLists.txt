add_subdirectory(tools)
add_subdirectory(fold)
