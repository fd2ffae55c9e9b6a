// Reading and writing .npy files.
#include "tools/data/npy.h"

#include <future>
#include <sys/stat.h>

#include "tests/data/gguf_builder.h"
#include "tests/data/support.h"
#include "tools/data/file.h"

namespace tenon {
namespace {

using Catch::Contains;
using Values = std::vector<double>;

std::string npyWithHeader(const std::string& header, const std::string& data = "", uint8_t version = 1) {
  const auto length = static_cast<uint32_t>(header.size());
  return concat(kNpyMagic, pack(version, uint8_t{0}), pack(length).substr(0, version == 1 ? 2 : 4), header, data);
}

std::string npy(std::string_view type, std::string_view shape, const std::string& data, bool fortranOrder = false) {
  return npyWithHeader(concat("{'descr': '", type, "', 'fortran_order': ", fortranOrder ? "True" : "False",
                              ", 'shape': ", shape, ", }\n"),
                       data);
}

HostTensor parse(const std::string& bytes) { return parseNpy(asBytes(bytes)); }

TEST_CASE("every real .npy type is read, in both byte orders") {
  auto [code, bytes, name, value] = GENERATE(table<std::string, std::string, std::string, double>({
      {"f2", pack(uint16_t{0xc100}), "f16", -2.5},
      {"f4", pack(0.1F), "f32", 0.1F},
      {"f8", pack(0.1), "f32", 0.1F},
      {"b1", pack(true), "u8", 1},
      {"i1", pack(int8_t{-3}), "i8", -3},
      {"u1", pack(uint8_t{200}), "u8", 200},
      {"i2", pack(int16_t{-300}), "i16", -300},
      {"u2", pack(uint16_t{60000}), "u16", 60000},
      {"i4", pack(-70000), "i32", -70000},
      {"u4", pack(4000000000U), "u32", 4e9},
      {"i8", pack(int64_t{1} << 40), "i64", 0x1p40},
      {"u8", pack(uint64_t{UINT32_MAX}), "u32", UINT32_MAX},
  }));
  CAPTURE(code);
  const HostTensor expected = encodeTensor(format(name), {}, Values{value});
  CHECK(identical(parse(npy("<" + code, "()", bytes)), expected));
  std::ranges::reverse(bytes);
  CHECK(identical(parse(npy(">" + code, "()", bytes)), expected));
}

TEST_CASE("Fortran order becomes row-major") {
  const HostTensor tensor = parse(npy("<i4", "(2, 3, 2)", pack(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11), true));
  CHECK(tensor.shape == Shape{2, 3, 2});
  CHECK(decodeTensor(tensor) == Values{0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11});
  CHECK(parse(npy("<f8", "(3, 0)", "", true)).shape == Shape{3, 0});
}

TEST_CASE("all .npy versions and spellings of the header are read") {
  const std::string header = R"({"shape":(2L,),"fortran_order":False,"descr":"<f4"})";
  CHECK(decodeTensor(parse(npyWithHeader(header, pack(1.0F, 2.0F), GENERATE(1, 2, 3)))) == Values{1, 2});
}

TEST_CASE("a .npy file cut at any length says so") {
  const std::string bytes = npy("<f8", "(2,)", pack(1.0, 2.0));
  for (size_t size = 0; size < bytes.size(); ++size) {
    CHECK_THROWS_WITH(parse(bytes.substr(0, size)), Contains("cut short"));
  }
}

TEST_CASE("a wrong .npy file names the cause") {
  const auto [bytes, cause] = GENERATE(table<std::string, std::string>({
      {"PK\3\4 an archive", "not a .npy file"},
      {npyWithHeader("{}", "", 4), "version 4.0"},
      {npyWithHeader("{'descr': '<f4'}"), "lacks 'fortran_order', 'shape'"},
      {npyWithHeader("{'shape': (), 'shape': ()}"), "repeated key"},
      {npyWithHeader("{'descr': '<f4"), "corrupt"},
      {npyWithHeader("{'fortran_order': 1}"), "True or False"},
      {npyWithHeader("{'descr': [('a', '<f4')]}"), "structured"},
      {npy("|O", "(1,)", ""), "Python objects"},
      {npy("<c8", "(1,)", ""), "complex"},
      {npy("<U3", "(1,)", ""), "'<U3'"},
      {npy("<f4", "(-1,)", ""), "negative"},
      {npy("<f4", "(99999999999999999999,)", ""), "63 bits"},
      {npy("<f4", "(4294967296, 4294967296)", ""), "overflows"},
      {npy("<f8", "(2305843009213693951,)", ""), "cut short"},
      {npy("<f4", "(" + join(Shape(65, 1)) + ")", ""), "more than 64 axes"},
      {npy("<u8", "()", pack(uint64_t{1} << 32)), "does not fit u32"},
  }));
  CHECK_THROWS_WITH(parse(bytes), Contains(cause));
}

TEST_CASE("a written .npy file reads back") {
  const TemporaryFolder folder;
  const std::string name = GENERATE("f32", "f16", "bf16", "i8", "u8", "i16", "u16", "i32", "u32", "i64");
  const HostTensor tensor = randomTensor(format(name), GENERATE(Shape{}, Shape{5}, Shape{2, 0}, Shape{2, 3, 4}), 1);
  writeNpy(folder / "y.npy", tensor);
  CHECK(identical(readNpy(folder / "y.npy"), name == "bf16" ? convert(tensor, format("f32")) : tensor));
  CHECK((mapFile(folder / "y.npy").bytes.size() - (name == "bf16" ? 2 : 1) * tensor.bytes.size()) % 64 == 0);
}

TEST_CASE("writing replaces a file through its link, and leaves nothing else") {
  const TemporaryFolder folder;
  const HostTensor tensor = randomTensor(format("q4_0"), {2, 32}, 1);
  writeFile(folder / "y.npy", {asBytes("old")});
  std::filesystem::create_symlink("y.npy", folder / "link");
  writeNpy(folder / "link", tensor);
  CHECK(identical(readNpy(folder / "y.npy"), convert(tensor, format("f32"))));
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 2);
}

TEST_CASE("a pipe is written in place, and can be read") {
  const TemporaryFolder folder;
  const HostTensor tensor = randomTensor(format("f32"), {3}, 1);
  REQUIRE(mkfifo((folder / "pipe").c_str(), 0600) == 0);
  auto received = std::async(std::launch::async, readNpy, folder / "pipe", RawPairs::Unknown);
  writeNpy(folder / "pipe", tensor);
  CHECK(identical(received.get(), tensor));
  CHECK(std::filesystem::is_fifo(folder / "pipe"));
}

TEST_CASE("a file that cannot be read or written is named") {
  const TemporaryFolder folder;
  const HostTensor tensor = randomTensor(format("f32"), {3}, 1);
  CHECK_THROWS_WITH(readNpy(folder / "x.npy"), Contains("x.npy: No such file"));
  CHECK_THROWS_WITH(readNpy(folder.path()), Contains("directory"));
  CHECK_THROWS_WITH(writeNpy(folder / "none/y.npy", tensor), Contains("none/y.npy: No such file"));
  CHECK_THROWS_WITH(writeNpy(folder.path(), tensor), Contains("directory"));
  writeFile(folder / "x.npy", {});
  CHECK_THROWS_WITH(readNpy(folder / "x.npy"), Contains("x.npy: the file is cut short"));
}

}  // namespace
}  // namespace tenon
