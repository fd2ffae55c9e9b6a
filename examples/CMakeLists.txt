# Each folder also builds by itself, against an installed Tenon.
add_subdirectory(engine)
add_subdirectory(own_kernel)
foreach(example IN ITEMS tenon-example-engine tenon-example-own-kernel)
  target_link_libraries(${example} PRIVATE tenon_flags)
endforeach()
