add_subdirectory(tools)
add_subdirectory(fold)
add_subdirectory(attributes)
add_subdirectory(usdt)
