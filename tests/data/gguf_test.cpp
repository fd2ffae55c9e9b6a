// Reading GGUF files, whole and damaged.
#include "tools/data/gguf.h"

#include "tests/data/gguf_builder.h"
#include "tests/data/support.h"

namespace tenon {
namespace {

using Catch::Contains;

HostTensor weights() { return randomTensor(format("q4_0"), {3, 64}, 1); }
HostTensor norms() { return randomTensor(format("f32"), {5}, 2); }

std::string nestedArrays(int depth) {
  std::string value = GgufBuilder::array(0, 1, "x");
  while (--depth > 0) value = GgufBuilder::array(9, 1, value);
  return value;
}

// Has each type of metadata.
std::string model(uint32_t version = 3, uint32_t alignment = 64) {
  GgufBuilder builder(version, alignment);
  for (const auto& [type, size] : std::initializer_list<std::pair<uint32_t, size_t>>{
           {0, 1}, {1, 1}, {2, 2}, {3, 2}, {4, 4}, {5, 4}, {6, 4}, {7, 1}, {10, 8}, {11, 8}, {12, 8}}) {
    builder.metadata(concat("k", type), type, std::string(size, '\1'));
  }
  return builder.metadata("name", 8, GgufBuilder::string("tiny"))
      .metadata("tokens", 9, GgufBuilder::array(8, 2, GgufBuilder::string("a") + GgufBuilder::string("")))
      .metadata("nested", 9, nestedArrays(GgufFile::kMaxNesting))
      .metadata("general.alignment", 4, pack(alignment))
      .tensor("blk.0.attn_q.weight", weights())
      .tensor("output_norm.weight", norms())
      .bytes();
}

TEST_CASE("a GGUF file's tensors are found past any metadata") {
  const std::string bytes = model(GENERATE(2, 3), GENERATE(1, 32, 4096));
  const GgufFile file(asBytes(bytes), "model");
  REQUIRE(file.tensors().size() == 2);
  CHECK(identical(file.tensor("blk.0.attn_q.weight"), weights()));
  CHECK(identical(file.tensor("output_norm.weight"), norms()));
}

TEST_CASE("a GGUF file is mapped, and its tensors outlive it") {
  const TemporaryFolder folder;
  const std::string bytes = GgufBuilder().tensor("w", weights()).entry("huge", {1L << 18, 1L << 18}, 0, 128).bytes();
  writeFile(folder / "m.gguf", {asBytes(bytes)});
  std::filesystem::resize_file(folder / "m.gguf", (1L << 38) + 4096);  // a hole of 256 GiB
  const HostTensor tensor = GgufFile(folder / "m.gguf").tensor("w");
  CHECK(identical(tensor, weights()));
}

TEST_CASE("a missing tensor lists near names") {
  const std::string bytes = model();
  const GgufFile file(asBytes(bytes), "model");
  CHECK_THROWS_WITH(file.tensor("blk.0.atn_q.weight"), Contains("nearest are 'blk.0.attn_q.weight'"));
  CHECK_THROWS_WITH(file.tensor("norm"), Contains("nearest are 'output_norm.weight'"));
  CHECK_THROWS_WITH(GgufFile(asBytes(GgufBuilder().bytes()), "model").tensor("w"), Contains("no tensors at all"));
}

TEST_CASE("a tensor of an unknown type fails only when asked for") {
  const std::string bytes = GgufBuilder().tensor("w", weights()).entry("new", {4}, 999, 0).bytes();
  const GgufFile file(asBytes(bytes), "model");
  CHECK(identical(file.tensor("w"), weights()));
  CHECK_THROWS_WITH(file.tensor("new"), Contains("unknown type 999"));
}

TEST_CASE("a GGUF file cut at any length says so") {
  const std::string bytes = model();
  for (size_t size = 0; size < bytes.size(); ++size) {
    CHECK_THROWS_WITH(GgufFile(asBytes(bytes.substr(0, size)), "model"), Contains("model: ") && Contains("cut short"));
  }
}

TEST_CASE("a corrupt GGUF file names the cause") {
  const auto [bytes, cause] = GENERATE(table<std::string, std::string>({
      {"<html>", "not a GGUF file"},
      {GgufBuilder(1).bytes(), "version 1"},
      {GgufBuilder(3 << 24).bytes(), "big-endian"},
      {"GGUF" + pack(3, UINT64_MAX, uint64_t{0}), "tensors cannot fit"},
      {"GGUF" + pack(3, uint64_t{0}, UINT64_MAX), "metadata entries cannot fit"},
      {GgufBuilder().metadata("", 0, "x").bytes(), "key at offset 32 has 0 bytes"},
      {GgufBuilder().metadata("k\n", 13, "x").bytes(), "metadata 'k\\n': unknown value type 13"},
      {GgufBuilder().metadata("k", 8, pack(UINT64_MAX)).bytes(), "a string needs"},
      {GgufBuilder().metadata("k", 9, GgufBuilder::array(10, 1L << 61, "")).bytes(), "array items cannot fit"},
      {GgufBuilder().metadata("k", 9, nestedArrays(GgufFile::kMaxNesting + 1)).bytes(), "nested"},
      {GgufBuilder().metadata("general.alignment", 4, pack(0)).bytes(), "no power of two"},
      {GgufBuilder().metadata("general.alignment", 10, pack(32L)).bytes(), "not uint32"},
      {GgufBuilder().tensor("w", norms()).tensor("w", norms()).bytes(), "two tensors are named 'w'"},
      {GgufBuilder().entry(std::string(1025, 'w'), {0}, 0, 0).bytes(), "has 1025 bytes"},
      {GgufBuilder().entry("w", Shape(65, 1), 0, 0).bytes(), "65 axes"},
      {GgufBuilder().entry("w", {-1}, 0, 0).bytes(), "negative"},
      {GgufBuilder().entry("w", {1L << 32, 1L << 32}, 0, 0).bytes(), "overflows"},
      {GgufBuilder().entry("w", {2, 48}, 2, 0).bytes(), "no multiple of the block"},
      {GgufBuilder().entry("w", {1}, 0, 4).bytes(), "no multiple of the alignment"},
      {GgufBuilder().entry("w", {8}, 0, UINT64_MAX - 31).bytes(), "outside the data section"},
  }));
  CHECK_THROWS_WITH(GgufFile(asBytes(bytes), "model"), Contains(cause));
}

TEST_CASE("no damaged byte leads outside a GGUF file") {
  const std::string whole = model();
  const char damage = GENERATE('\0', '\x7f', '\xff');
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string bytes = whole;
    bytes[at] = damage;
    try {
      const GgufFile file(asBytes(bytes), "model");
      for (const GgufTensor& entry : file.tensors()) {
        const HostTensor tensor = file.tensor(entry.name);
        CHECK(tensor.bytes.data() - asBytes(bytes).data() + tensor.bytes.size() <= bytes.size());
      }
    } catch (const Error& error) {
      CHECK_THAT(error.what(), Catch::StartsWith("model"));
    }
  }
}

}  // namespace
}  // namespace tenon
