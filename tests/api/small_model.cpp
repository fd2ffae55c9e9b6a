// Writes a GGUF file with three feed-forward layers of random weights, for the example engine.
#include <cstdio>
#include <fstream>

#include "tests/data/gguf_builder.h"

int main(int argc, char** argv) {
  using namespace tenon;
  if (argc != 2) {
    std::fprintf(stderr, "usage: %s FILE.gguf\n", argv[0]);
    return 2;
  }
  constexpr uint32_t kUint32 = 4;
  constexpr uint32_t kString = 8;
  constexpr uint32_t kArray = 9;
  GgufBuilder model(3, 64);
  model.metadata("tokens", kArray,
                 GgufBuilder::array(kString, 2, GgufBuilder::string("a") + GgufBuilder::string("bc")));
  model.metadata("general.alignment", kUint32, pack(uint32_t{64}));
  uint64_t seed = 0;
  int layer = 0;
  for (const auto& [expanding, reducing] : {std::pair{"q4_K", "q8_0"}, {"q4_K", "q8_0"}, {"f32", "bf16"}}) {
    const std::string prefix = concat("blk.", layer++, ".ffn_");
    model.tensor(prefix + "gate.weight", randomTensor(*findFormat(expanding), {96, 256}, ++seed));
    model.tensor(prefix + "up.weight", randomTensor(*findFormat(expanding), {96, 256}, ++seed));
    model.tensor(prefix + "down.weight", randomTensor(*findFormat(reducing), {256, 96}, ++seed));
  }
  return (std::ofstream(argv[1], std::ios::binary) << model.bytes()).flush() ? 0 : 1;
}
