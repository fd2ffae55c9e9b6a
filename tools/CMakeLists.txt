add_subdirectory(data)
add_subdirectory(reference)
add_subdirectory(cli)
add_subdirectory(opt)
