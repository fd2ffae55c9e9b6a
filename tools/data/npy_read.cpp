// Reads .npy files.
#include <algorithm>
#include <array>
#include <bit>
#include <set>
#include <utility>

#include <llvm/ADT/StringRef.h>

#include "tools/data/file.h"
#include "tools/data/npy.h"

namespace tenon {
namespace {

constexpr size_t kMaxRank = 64;  // NumPy's own limit

struct Header {
  std::string_view type;
  bool fortranOrder = false;
  Shape shape;
};

// The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    Header header;
    std::set<std::string_view> missing = {"descr", "fortran_order", "shape"};
    expect("{");
    parseItems("}", [&] {
      const std::string_view key = parseString();
      if (missing.erase(key) == 0) failUsage("the header has an unknown or repeated key, ", quote(key));
      expect(":");
      if (key == "descr") {
        if (accept("[")) failUsage("it holds a structured array; save one field of it");
        header.type = parseString();
      } else if (key == "fortran_order") {
        header.fortranOrder = accept("True");
        if (!header.fortranOrder && !accept("False")) failExpecting("True or False");
      } else {
        header.shape = parseShape();
      }
    });
    if (!rest_.trim().empty()) failExpecting("its end");
    if (!missing.empty()) failUsage("the header lacks ", join(missing, ", ", quote));
    return header;
  }

 private:
  [[noreturn]] void failExpecting(std::string_view what) const {
    failUsage("the header is corrupt: expected ", what, " at ", quote(rest_.trim()));
  }

  bool accept(std::string_view token) {
    rest_ = rest_.ltrim();
    return rest_.consume_front(token);
  }

  void expect(std::string_view token) {
    if (!accept(token)) failExpecting(quote(token));
  }

  template <class ParseItem>
  void parseItems(std::string_view close, ParseItem parseItem) {
    while (!accept(close)) {
      parseItem();
      if (accept(close)) return;
      expect(",");
    }
  }

  std::string_view parseString() {
    const std::string_view mark = accept("\"") ? "\"" : "'";
    if (mark == "'") expect(mark);
    const llvm::StringRef text = rest_.take_front(rest_.find(mark));
    rest_ = rest_.drop_front(text.size());
    expect(mark);
    return text;
  }

  Shape parseShape() {
    Shape shape;
    expect("(");
    parseItems(")", [&] {
      if (shape.size() == kMaxRank) failUsage("the shape has more than ", kMaxRank, " axes");
      if (rest_.consumeInteger(10, shape.emplace_back())) failExpecting("an extent that fits 63 bits");
      accept("L");  // Python 2 wrote long integers so
    });
    return shape;
  }

  llvm::StringRef rest_;
};

struct StoredType {
  std::string_view code;
  int size;
  Element element;  // what it is read as
};

constexpr auto kStoredTypes = std::to_array<StoredType>({{"f2", 2, Element::F16},
                                                         {"f4", 4, Element::F32},
                                                         {"f8", 8, Element::F32},
                                                         {"b1", 1, Element::U8},
                                                         {"i1", 1, Element::I8},
                                                         {"u1", 1, Element::U8},
                                                         {"i2", 2, Element::I16},
                                                         {"u2", 2, Element::U16},
                                                         {"i4", 4, Element::I32},
                                                         {"u4", 4, Element::U32},
                                                         {"i8", 8, Element::I64},
                                                         {"u8", 8, Element::U32}});

// NumPy saves the types of ml_dtypes as raw bytes. Unlike its own raw bytes they have an order, and only bfloat16 has
// two.
constexpr StoredType kBfloat16{"V2", 2, Element::BF16};

const StoredType& findStoredType(std::string_view type, RawPairs raw) {
  if (type == "<V2" || type == ">V2" || (type == "|V2" && raw == RawPairs::Bf16)) return kBfloat16;
  const llvm::StringRef code = llvm::StringRef(type).ltrim("<>|=");
  const auto* found = std::ranges::find(kStoredTypes, std::string_view(code), &StoredType::code);
  if (found != kStoredTypes.end()) return *found;
  if (code.starts_with("O")) failUsage("it holds pickled Python objects, not numbers");
  if (code.starts_with("c")) failUsage("it holds complex numbers (", quote(type), "); only real ones can be read");
  if (code == "V2") failUsage("it holds pairs of bytes without a type; if they are bf16, say so with --type");
  failUsage("its type, ", quote(type), ", is none of bool, the integers, bfloat16, float16, float32 and float64");
}

uint64_t narrowTo(Element element, uint64_t bits) {
  if (element == Element::F32) return encodeElement(element, std::bit_cast<double>(bits));
  if (!std::in_range<uint32_t>(bits))
    failUsage("it holds the 64-bit integer ", bits, ", which does not fit ", nameOf(element));
  return bits;
}

// Where the value with the row-major index `index` lies in a column-major array.
int64_t columnMajorIndex(const Shape& shape, int64_t index) {
  int64_t result = 0;
  for (size_t axis = shape.size(); axis-- > 0;) {
    result = (result * shape[axis]) + (index % shape[axis]);
    index /= shape[axis];
  }
  return result;
}

Header readHeader(ByteReader& reader) {
  if (reader.text(kNpyMagic.size(), "the magic string") != kNpyMagic) {
    failUsage("not a .npy file: it does not start with ", quote(kNpyMagic));
  }
  const int major = reader.read<uint8_t>("the version");
  const int minor = reader.read<uint8_t>("the version");
  if (major < 1 || major > 3 || minor != 0) {
    failUsage(".npy version ", major, ".", minor, " is unknown; 1.0, 2.0 and 3.0 can be read");
  }
  const uint32_t length =
      major == 1 ? reader.read<uint16_t>("the header's length") : reader.read<uint32_t>("the header's length");
  return HeaderParser(reader.text(length, "the header")).parse();
}

}  // namespace

HostTensor parseNpy(std::span<const std::byte> bytes, RawPairs raw) {
  ByteReader reader(bytes);
  const Header header = readHeader(reader);
  const StoredType& stored = findStoredType(header.type, raw);
  const Format& format = formatOf(stored.element);
  const bool bigEndian = header.type.starts_with('>');
  const bool narrows = stored.size != format.blockBytes;
  // At most twice a 63-bit size, so it cannot wrap.
  const uint64_t storedSize = static_cast<uint64_t>(byteSize(format, header.shape)) * (stored.size / format.blockBytes);
  const auto data = reader.take(storedSize, concat("the data of shape [", join(header.shape), "]"));

  return makeTensor(format, header.shape, [&](std::span<std::byte> dense) {
    if (!header.fortranOrder && !bigEndian && !narrows) {
      std::ranges::copy(data, dense.begin());
      return;
    }
    const int64_t count = valueCount(header.shape);
    for (int64_t index = 0; index < count; ++index) {
      const int64_t source = header.fortranOrder ? columnMajorIndex(header.shape, index) : index;
      uint64_t bits = 0;
      std::memcpy(&bits, data.data() + (source * stored.size), stored.size);
      if (bigEndian) bits = __builtin_bswap64(bits) >> (64 - (8 * stored.size));
      if (narrows) bits = narrowTo(stored.element, bits);
      std::memcpy(dense.data() + (index * format.blockBytes), &bits, format.blockBytes);
    }
  });
}

HostTensor readNpy(const std::string& path, RawPairs raw) {
  const MappedFile file = mapFile(path);
  return withContext(path, [&] { return parseNpy(file.bytes, raw); });
}

}  // namespace tenon
