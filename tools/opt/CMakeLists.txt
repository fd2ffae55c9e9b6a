# MLIR's driver can write optimization remarks in LLVM's formats.
tenon_llvm_archives(tenon_llvm_remarks LLVMRemarks LLVMBitstreamReader)

add_executable(tenon-opt main.cpp)
target_link_libraries(tenon-opt PRIVATE tenon_runtime tenon_llvm_remarks)
