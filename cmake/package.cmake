# What `cmake --install` and CPack give. Every path in it is relative, so it works from any prefix.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${PROJECT_BINARY_DIR}/package)
set(private_libdir ${CMAKE_INSTALL_LIBDIR}/tenon)
set(docdir ${CMAKE_INSTALL_DATAROOTDIR}/doc/tenon)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(tenon PROPERTIES EXPORT_NAME cli INSTALL_RPATH $ORIGIN/${bin_to_lib}/tenon)
set_target_properties(tenon_shared PROPERTIES INSTALL_RPATH $ORIGIN/tenon)
set_target_properties(tenon tenon_shared PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS tenon tenon_shared EXPORT Tenon INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY api/include/ TYPE INCLUDE)
install(DIRECTORY editors/vscode DESTINATION ${CMAKE_INSTALL_DATADIR}/tenon)
install(DIRECTORY docs examples DESTINATION ${docdir} USE_SOURCE_PERMISSIONS)
install(FILES README.md CHANGELOG.md DESTINATION ${docdir})

# The notices of what is linked in, where the system has them.
foreach(package IN LISTS tenon_linked_packages)
  file(REAL_PATH /usr/share/doc/${package}/copyright notice)
  install(FILES ${notice} DESTINATION ${docdir}/notices RENAME ${package} OPTIONAL)
endforeach()

# Only the tarball has this component, as it cannot ask the system for libraries.
install(CODE "
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES \"$<TARGET_FILE:tenon>\" LIBRARIES \"$<TARGET_FILE:tenon_shared>\"
       RESOLVED_DEPENDENCIES_VAR libraries PRE_INCLUDE_REGEXES ^libz3 ^libyaml-cpp PRE_EXCLUDE_REGEXES .)
  file(INSTALL \${libraries} DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${private_libdir}\" FOLLOW_SYMLINK_CHAIN)"
        COMPONENT bundled EXCLUDE_FROM_ALL)
install(FILES /usr/share/doc/libz3-4/copyright DESTINATION ${docdir}/notices RENAME libz3-4 OPTIONAL
        COMPONENT bundled EXCLUDE_FROM_ALL)

install(EXPORT Tenon NAMESPACE Tenon:: FILE TenonConfig.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/Tenon)
write_basic_package_version_file(${package_dir}/TenonConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${package_dir}/TenonConfigVersion.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/Tenon)

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/tenon.pc.in ${package_dir}/tenon.pc @ONLY)
install(FILES ${package_dir}/tenon.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME tenon)
set(CPACK_PACKAGE_VENDOR Tenon)
set(CPACK_PACKAGE_CONTACT "The Tenon maintainers")
set(CPACK_PACKAGE_DESCRIPTION "The C library libtenon with its headers, and the program tenon.")
set(CPACK_PACKAGE_DIRECTORY ${package_dir})
set(CPACK_PACKAGE_FILE_NAME tenon-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/tarball.cmake)
set(CPACK_STRIP_FILES ON)
set(CPACK_MONOLITHIC_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY >=)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cuda-nvrtc-13-0 | cuda-nvrtc-12-9 | cuda-nvrtc-12-8")
include(CPack)
