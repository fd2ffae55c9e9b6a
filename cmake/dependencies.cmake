# Finds the libraries that Tenon builds on.

set(TENON_LLVM_ROOT /usr/lib/llvm-22 CACHE PATH "The prefix of LLVM and MLIR 22")
find_package(Threads REQUIRED)
find_package(spdlog REQUIRED)
find_package(CLI11 REQUIRED)
find_library(TENON_YAML_CPP NAMES libyaml-cpp.a yaml-cpp REQUIRED)
find_library(TENON_YAML_CPP_PIC NAMES yaml-cpp REQUIRED)
# Debian's archive is not position-independent, so libtenon.so takes the shared library.
add_library(tenon_yaml INTERFACE)
target_link_libraries(
  tenon_yaml INTERFACE $<IF:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,SHARED_LIBRARY>,${TENON_YAML_CPP_PIC},${TENON_YAML_CPP}>)
find_library(TENON_MINIZIP NAMES libminizip.a minizip REQUIRED)
find_library(TENON_ZLIB NAMES libz.a z REQUIRED)
find_program(TENON_TBLGEN mlir-tblgen PATHS ${TENON_LLVM_ROOT}/bin NO_DEFAULT_PATH REQUIRED)

# The archives are named here, not through MLIR's CMake package: Debian's targets pull in the shared libLLVM, which
# makes a program forty times as large and thirty times as slow to start. lld resolves archives in any order.
function(tenon_llvm_archives target)
  add_library(${target} INTERFACE)
  target_include_directories(${target} SYSTEM INTERFACE ${TENON_LLVM_ROOT}/include)
  foreach(name IN LISTS ARGN)
    target_link_libraries(${target} INTERFACE ${TENON_LLVM_ROOT}/lib/lib${name}.a)
  endforeach()
  target_link_libraries(${target} INTERFACE Threads::Threads)
endfunction()

tenon_llvm_archives(tenon_llvm LLVMSupport LLVMDemangle)
file(GLOB mlir_archives ${TENON_LLVM_ROOT}/lib/libMLIR*.a)
tenon_llvm_archives(tenon_mlir)
target_link_libraries(tenon_mlir INTERFACE ${mlir_archives} tenon_llvm)

# Packages of Tenon pass on the notices of these.
set(tenon_linked_packages libcli11-dev libfmt-dev libminizip-dev libspdlog-dev libyaml-cpp-dev llvm-22-dev zlib1g-dev)

if(SKBUILD)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule)
  find_package(nanobind CONFIG REQUIRED)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import nvidia.cu13; print(next(iter(nvidia.cu13.__path__)))"
                  OUTPUT_VARIABLE nvrtc_wheel OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(TENON_CUDA_ROOT ${nvrtc_wheel} CACHE PATH "" FORCE)
endif()
