add_subdirectory(tools)
add_subdirectory(query)
add_subdirectory(fold)
add_subdirectory(attributes)
