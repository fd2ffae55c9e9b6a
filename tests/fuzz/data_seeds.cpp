// Writes small valid GGUF and `.npy` files into a folder, for the data fuzzer to start from.
#include <iostream>

#include "tests/data/gguf_builder.h"
#include "tools/data/file.h"
#include "tools/data/npy.h"

namespace tenon {
namespace {

void writeSeeds(const std::string& folder) {
  constexpr uint32_t kU32 = 4;
  constexpr uint32_t kString = 8;
  constexpr uint32_t kArray = 9;
  const std::string words = GgufBuilder::array(kString, 1, GgufBuilder::string("word"));
  for (const char* type : {"f32", "f16", "bf16", "i8", "i16", "i32", "q4_0", "q8_0"}) {
    const HostTensor tensor = randomTensor(*findFormat(type), {2, 32}, 0);
    writeNpy(concat(folder, "/", type, ".npy"), tensor);
    GgufBuilder gguf;
    gguf.metadata("general.alignment", kU32, pack(uint32_t{32}));
    gguf.metadata("nested", kArray, GgufBuilder::array(kArray, 1, words));
    writeText(concat(folder, "/", type, ".gguf"), gguf.tensor("first", tensor).tensor("second", tensor).bytes());
  }
  // What writeNpy never writes: version 2, Fortran order, and types that need converting.
  for (const char* type : {">f8", "<i8", "<u8", ">u2", "|b1"}) {
    const std::string header = concat("{'descr': '", type, "', 'fortran_order': True, 'shape': (2, 3), }\n");
    const std::string zeros(6 * static_cast<size_t>(type[2] - '0'), '\0');
    writeText(concat(folder, "/fortran-", type + 1, ".npy"),
              concat(kNpyMagic, pack(uint16_t{2}, static_cast<uint32_t>(header.size())), header, zeros));
  }
}

}  // namespace
}  // namespace tenon

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: fuzz-data-seeds FOLDER\n";
    return 2;
  }
  tenon::writeSeeds(argv[1]);
  return 0;
}
