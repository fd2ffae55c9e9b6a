# The flags that all of Tenon's own code shares.

add_library(tenon_flags INTERFACE)
target_include_directories(tenon_flags INTERFACE ${PROJECT_SOURCE_DIR})
# Without -ffp-contract=off the simulator's and the references' roundings would depend on the host.
target_compile_options(tenon_flags INTERFACE -Wall -Wextra -ffunction-sections -fdata-sections -ffp-contract=off
                                             $<$<BOOL:${TENON_WERROR}>:-Werror>)
target_link_options(tenon_flags INTERFACE -fuse-ld=lld -Wl,--gc-sections -Wl,--as-needed)
if(TENON_FUZZ)
  target_compile_options(tenon_flags INTERFACE -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
                                               -O1 -gline-tables-only -UNDEBUG)
  target_link_options(tenon_flags INTERFACE -fsanitize=address,undefined)
endif()

# tenon_library(NAME SOURCES file... [USES target...])
function(tenon_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_library(${name} STATIC ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC tenon_flags ${arg_USES})
endfunction()

# A library whose files include dialect/dialect.h; they share its precompiled form.
function(tenon_mlir_library name)
  tenon_library(${name} ${ARGN})
  target_link_libraries(${name} PUBLIC tenon_dialect)
  target_precompile_headers(${name} REUSE_FROM tenon_dialect)
endfunction()

# tenon_identity(HEADER FUNCTION LIBRARIES name... FILES path...): generates identity.cpp in this folder's build, which
# defines the function as a hash of the libraries tenon_NAME and of the files.
function(tenon_identity header function)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "LIBRARIES;FILES")
  list(TRANSFORM arg_LIBRARIES REPLACE "(.+)" "$<TARGET_FILE:tenon_\\1>")
  list(TRANSFORM arg_FILES PREPEND ${PROJECT_SOURCE_DIR}/)
  set(files ${arg_LIBRARIES} ${arg_FILES})
  add_custom_command(
    OUTPUT identity.cpp
    COMMAND ${CMAKE_COMMAND} "-DFILES=${files}" -DHEADER=${header} -DFUNCTION=${function} -DOUTPUT=identity.cpp -P
            ${PROJECT_SOURCE_DIR}/cmake/identify.cmake
    DEPENDS ${files} ${PROJECT_SOURCE_DIR}/cmake/identify.cmake
    VERBATIM)
endfunction()

# Generates generated/FOLDER/OUTPUT from an ODS file of this folder, and appends it to the list `generated`.
function(tenon_tablegen input output)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  set(path ${PROJECT_BINARY_DIR}/generated/${folder}/${output})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated/${folder})
  add_custom_command(
    OUTPUT ${path}
    COMMAND ${TENON_TBLGEN} ${ARGN} -I ${TENON_LLVM_ROOT}/include -I ${CMAKE_CURRENT_SOURCE_DIR}
            ${CMAKE_CURRENT_SOURCE_DIR}/${input} -o ${path} -d ${path}.d --write-if-changed
    DEPENDS ${input}
    DEPFILE ${path}.d)
  set(generated ${generated} ${path} PARENT_SCOPE)
endfunction()
