add_subdirectory(cuda)
