# CPack reads this for each generator. It adds Z3 and yaml-cpp to the tarball.

if(CPACK_GENERATOR STREQUAL "TGZ")
  list(GET CPACK_INSTALL_CMAKE_PROJECTS 0 build)
  list(APPEND CPACK_INSTALL_CMAKE_PROJECTS "${build}" Tenon bundled /)
endif()
