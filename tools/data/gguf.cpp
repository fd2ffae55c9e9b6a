// Parses a GGUF file's header. Nothing is allocated on the word of a count in the file.
#include "tools/data/gguf.h"

#include <algorithm>
#include <array>
#include <bit>
#include <set>
#include <utility>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/MathExtras.h>

namespace tenon {
namespace {

constexpr uint32_t kDefaultAlignment = 32;
constexpr uint64_t kMaxKeyBytes = 65535;
constexpr uint64_t kLeastMetadataBytes = 8 + 4 + 1;
constexpr uint64_t kLeastTensorBytes = 8 + 4 + 4 + 8;

constexpr uint32_t kU32Value = 4;
constexpr uint32_t kStringValue = 8;
constexpr uint32_t kArrayValue = 9;
constexpr auto kSignedValues = std::to_array<uint32_t>({1, 3, 5, 11});
constexpr auto kUnsignedValues = std::to_array<uint32_t>({0, 2, 4, 7, 10});  // 7 is bool
// The size of a metadata value, by type. For a string or an array, that of an empty one.
constexpr auto kValueBytes = std::to_array<uint64_t>({1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8});

uint64_t readCount(ByteReader& reader, std::string_view items, uint64_t leastItemBytes) {
  const auto count = reader.read<uint64_t>("a count");
  if (count > reader.remaining() / leastItemBytes) {
    failUsage("the file is cut short or corrupt: ", count, " ", items, " cannot fit in the ", reader.remaining(),
              " bytes after offset ", reader.position());
  }
  return count;
}

std::string_view readName(ByteReader& reader, std::string_view what, uint64_t maxBytes) {
  const auto size = reader.read<uint64_t>(what);
  if (size == 0 || size > maxBytes) {
    failUsage("the file is corrupt: ", what, " at offset ", reader.position(), " has ", size, " bytes, not 1 to ",
              maxBytes);
  }
  return reader.text(size, what);
}

uint32_t readValueType(ByteReader& reader) {
  const auto type = reader.read<uint32_t>("a value's type");
  if (type >= kValueBytes.size()) failUsage("unknown value type ", type);
  return type;
}

void skipValues(ByteReader& reader, uint32_t type, uint64_t count, int depth) {
  if (type == kStringValue) {
    while (count-- > 0) reader.take(reader.read<uint64_t>("a string's length"), "a string");
  } else if (type == kArrayValue) {
    if (depth == GgufFile::kMaxNesting) failUsage("arrays are nested more than ", GgufFile::kMaxNesting, " deep");
    while (count-- > 0) {
      const uint32_t itemType = readValueType(reader);
      skipValues(reader, itemType, readCount(reader, "array items", kValueBytes[itemType]), depth + 1);
    }
  } else {
    reader.take(count * kValueBytes[type], "a value");
  }
}

void checkVersion(ByteReader& reader) {
  const std::string_view magic = reader.text(4, "the magic string");
  if (magic != "GGUF") failUsage("not a GGUF file: it starts with ", quote(magic));
  const auto known = [](uint32_t version) { return version == 2 || version == 3; };
  const auto version = reader.read<uint32_t>("the version");
  if (known(__builtin_bswap32(version))) failUsage("this GGUF file is big-endian; only little-endian ones can be read");
  if (!known(version)) failUsage("GGUF version ", version, " cannot be read; versions 2 and 3 can");
}

GgufTensor readTensor(ByteReader& reader, std::string_view name) {
  GgufTensor tensor = {.name = std::string(name), .shape = {}};
  const auto rank = reader.read<uint32_t>("its rank");
  if (rank > GgufFile::kMaxRank) failUsage("it has ", rank, " axes; the limit is ", GgufFile::kMaxRank);
  tensor.shape.resize(rank);
  for (uint32_t axis = rank; axis-- > 0;) tensor.shape[axis] = reader.read<int64_t>("an extent");
  tensor.type = reader.read<uint32_t>("its type");
  tensor.format = findGgmlFormat(tensor.type);
  tensor.offset = reader.read<uint64_t>("its offset");
  return tensor;
}

void checkExtent(const GgufTensor& tensor, uint32_t alignment, uint64_t dataSize) {
  if (tensor.offset % alignment != 0) {
    failUsage("its offset, ", tensor.offset, ", is no multiple of the alignment, ", alignment);
  }
  // Of an unknown type, all that is known is that any values take some room.
  const uint64_t size = tensor.format != nullptr ? byteSize(*tensor.format, tensor.shape)
                                                 : std::min<int64_t>(valueCount(tensor.shape), 1);
  if (tensor.offset > dataSize || size > dataSize - tensor.offset) {
    failUsage("the file is cut short: ", size, " bytes at offset ", tensor.offset, " lie outside the data section of ",
              dataSize, " bytes");
  }
}

// Names that contain `wanted` come first, then those that the fewest edits reach.
std::string nearestNames(std::span<const std::string> names, llvm::StringRef wanted) {
  constexpr size_t kShown = 5;
  std::vector<std::pair<unsigned, std::string_view>> ranked;
  for (const llvm::StringRef name : names) {
    ranked.emplace_back(name.contains_insensitive(wanted) ? 0 : 1 + name.edit_distance_insensitive(wanted), name);
  }
  std::ranges::sort(ranked);
  ranked.resize(std::min(ranked.size(), kShown));
  return join(ranked, ", ", [](const auto& entry) { return quote(entry.second); });
}

}  // namespace

void failNoTensor(std::string_view owner, std::string_view wanted, std::span<const std::string> names) {
  failUsage(owner, " has no tensor named ", quote(wanted),
            names.empty() ? "; it has no tensors at all" : "; the nearest are " + nearestNames(names, wanted));
}

GgufFile::GgufFile(const std::string& path) : name_(path), file_(mapFile(path)) {
  withContext(name_, [&] { parse(); });
}

GgufFile::GgufFile(std::span<const std::byte> bytes, std::string name)
    : name_(std::move(name)), file_{.bytes = bytes, .owner = nullptr} {
  withContext(name_, [&] { parse(); });
}

void GgufFile::parse() {
  ByteReader reader(file_.bytes);
  checkVersion(reader);
  const uint64_t tensorCount = readCount(reader, "tensors", kLeastTensorBytes);
  const uint64_t metadataCount = readCount(reader, "metadata entries", kLeastMetadataBytes);
  readMetadata(reader, metadataCount);
  const uint32_t alignment = this->alignment();

  std::set<std::string_view> names;
  while (tensors_.size() < tensorCount) {
    const std::string_view name = readName(reader, "a tensor's name", kMaxNameBytes);
    if (!names.insert(name).second) failUsage("two tensors are named ", quote(name));
    tensors_.push_back(withContext("tensor " + quote(name), [&] { return readTensor(reader, name); }));
  }

  // A file without data may end before the padding.
  data_ = file_.bytes.subspan(std::min<uint64_t>(llvm::alignTo(reader.position(), alignment), file_.bytes.size()));
  for (const GgufTensor& tensor : tensors_) {
    withContext("tensor " + quote(tensor.name), [&] { checkExtent(tensor, alignment, data_.size()); });
  }
}

void GgufFile::readMetadata(ByteReader& reader, uint64_t count) {
  while (count-- > 0) {
    const std::string_view key = readName(reader, "a metadata key", kMaxKeyBytes);
    withContext("metadata " + quote(key), [&] {
      const uint32_t type = readValueType(reader);
      const size_t start = reader.position();
      skipValues(reader, type, 1, 0);
      metadata_[key] = {type, file_.bytes.subspan(start, reader.position() - start)};
    });
  }
}

uint32_t GgufFile::alignment() const {
  const auto found = metadata_.find("general.alignment");
  if (found == metadata_.end()) return kDefaultAlignment;
  return withContext("metadata " + quote(found->first), [&] {
    if (found->second.type != kU32Value) failUsage("its value type is ", found->second.type, ", not uint32");
    const auto alignment = ByteReader(found->second.bytes).read<uint32_t>("a value");
    if (!std::has_single_bit(alignment)) failUsage(alignment, " is no power of two");
    return alignment;
  });
}

std::optional<int64_t> GgufFile::integer(std::string_view key) const {
  const auto found = metadata_.find(key);
  if (found == metadata_.end()) return std::nullopt;
  const auto [type, bytes] = found->second;
  const bool isSigned = llvm::is_contained(kSignedValues, type);
  if (!isSigned && !llvm::is_contained(kUnsignedValues, type)) return std::nullopt;
  uint64_t bits = 0;
  std::memcpy(&bits, bytes.data(), bytes.size());
  if (isSigned) return llvm::SignExtend64(bits, 8 * bytes.size());
  return std::in_range<int64_t>(bits) ? std::optional(static_cast<int64_t>(bits)) : std::nullopt;
}

std::optional<std::string_view> GgufFile::text(std::string_view key) const {
  const auto found = metadata_.find(key);
  if (found == metadata_.end() || found->second.type != kStringValue) return std::nullopt;
  ByteReader reader(found->second.bytes);
  return reader.text(reader.read<uint64_t>("a string's length"), "a string");
}

bool GgufFile::hasTensor(std::string_view name) const {
  return std::ranges::find(tensors_, name, &GgufTensor::name) != tensors_.end();
}

HostTensor GgufFile::tensor(std::string_view name) const {
  const auto found = std::ranges::find(tensors_, name, &GgufTensor::name);
  if (found == tensors_.end()) failNoTensor(name_, name, llvm::map_to_vector(tensors_, std::mem_fn(&GgufTensor::name)));
  if (found->format == nullptr) failUsage(name_, ": tensor ", quote(name), " has the unknown type ", found->type);
  return {.format = found->format,
          .shape = found->shape,
          .bytes = data_.subspan(found->offset, byteSize(*found->format, found->shape)),
          .owner = file_.owner};
}

}  // namespace tenon
