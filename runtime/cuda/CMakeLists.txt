set(TENON_CUDA_ROOT /usr/local/cuda CACHE PATH "The prefix of NVRTC: a CUDA toolkit, or nvidia/cu13 of its pip wheel")

# NVRTC is opened at run time, so the build needs only its header and its path.
find_path(nvrtc_include nvrtc.h PATHS ${TENON_CUDA_ROOT}/include NO_DEFAULT_PATH NO_CACHE)
file(GLOB nvrtc_libraries ${TENON_CUDA_ROOT}/lib/libnvrtc.so.* ${TENON_CUDA_ROOT}/lib64/libnvrtc.so.*)
list(FILTER nvrtc_libraries INCLUDE REGEX "\\.so\\.[0-9]+$")
if(NOT nvrtc_include OR NOT nvrtc_libraries)
  message(FATAL_ERROR "No nvrtc.h and libnvrtc.so.N under ${TENON_CUDA_ROOT}; set TENON_CUDA_ROOT")
endif()
# A wheel finds the one beside it.
if(NOT SKBUILD)
  list(GET nvrtc_libraries 0 nvrtc_library)
endif()

tenon_library(tenon_cuda SOURCES driver.cpp library.cpp nvrtc.cpp USES tenon_contracts tenon_store ${CMAKE_DL_LIBS})
target_include_directories(tenon_cuda SYSTEM PRIVATE ${nvrtc_include})
target_compile_definitions(tenon_cuda PRIVATE TENON_NVRTC_PATH="${nvrtc_library}")
