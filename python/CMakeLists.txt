# The wheel's binaries: the extension, libtenon.so, the program, and the libraries that a system may lack.

nanobind_add_module(_native BACKEND_MODULE nanobind_backend NOMINSIZE NB_SUPPRESS_WARNINGS
                    native/arrays.cpp native/caller.cpp native/context.cpp native/module.cpp)
target_link_libraries(_native PRIVATE tenon_flags Tenon::tenon)

# NVIDIA's wheels of NVRTC lie beside this one.
set(search $ORIGIN/../lib $ORIGIN/../../nvidia/cu13/lib $ORIGIN/../../nvidia/cuda_nvrtc/lib)
set_target_properties(tenon tenon_shared PROPERTIES INSTALL_RPATH "${search}" BUILD_WITH_INSTALL_RPATH ON)
# A wheel holds no links, so the library has only the name that others ask for.
set_property(TARGET tenon_shared PROPERTY VERSION)
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN/lib LIBRARY_OUTPUT_DIRECTORY staged/tenon)

add_custom_target(
  tenon_python
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/tenon staged/tenon
  COMMAND ${CMAKE_COMMAND} -E env --unset=TENON_LIBRARY_DIR TENON_CACHE=off ${CMAKE_COMMAND} -E chdir staged
          ${Python_EXECUTABLE} -m tenon.stubs > ops.pyi
  DEPENDS _native tenon
  VERBATIM)

install(TARGETS _native DESTINATION tenon COMPONENT python)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ops.pyi DESTINATION tenon COMPONENT python)
install(TARGETS tenon DESTINATION tenon/bin COMPONENT python)
install(TARGETS tenon_shared LIBRARY DESTINATION tenon/lib COMPONENT python NAMELINK_SKIP)
install(CODE "
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES \"$<TARGET_FILE:tenon>\" LIBRARIES \"$<TARGET_FILE:tenon_shared>\"
       RESOLVED_DEPENDENCIES_VAR libraries PRE_INCLUDE_REGEXES ^libz3 ^libyaml-cpp PRE_EXCLUDE_REGEXES .)
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    file(COPY_FILE \${library} \"\${CMAKE_INSTALL_PREFIX}/tenon/lib/\${name}\")
  endforeach()" COMPONENT python)
foreach(package IN LISTS tenon_linked_packages ITEMS libz3-4)
  file(REAL_PATH /usr/share/doc/${package}/copyright notice)
  install(FILES ${notice} DESTINATION tenon/notices RENAME ${package} OPTIONAL COMPONENT python)
endforeach()
