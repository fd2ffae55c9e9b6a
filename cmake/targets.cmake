# The flags that all of Tenon's own code shares.

add_library(tenon_flags INTERFACE)
target_include_directories(tenon_flags INTERFACE ${PROJECT_SOURCE_DIR})
# Without -ffp-contract=off the simulator's and the references' roundings would depend on the host.
target_compile_options(tenon_flags INTERFACE -Wall -Wextra -ffunction-sections -fdata-sections -ffp-contract=off
                                             $<$<BOOL:${TENON_WERROR}>:-Werror>)
target_link_options(tenon_flags INTERFACE -fuse-ld=lld -Wl,--gc-sections -Wl,--as-needed)

# tenon_library(NAME SOURCES file... [USES target...])
function(tenon_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_library(${name} STATIC ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC tenon_flags ${arg_USES})
endfunction()
