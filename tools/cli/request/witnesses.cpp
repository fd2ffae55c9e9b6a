// Reads and writes witnesses as JSON, a case to a line.
#include "tools/cli/request/witnesses.h"

#include <filesystem>

#include <llvm/Support/FormatVariadic.h>

#include "tools/data/file.h"

namespace tenon::cli {

// The JSON library finds it by this name, beside the type.
// NOLINTNEXTLINE(misc-use-anonymous-namespace)
static bool fromJSON(const llvm::json::Value& value, WitnessedCase& each, llvm::json::Path path) {
  llvm::json::ObjectMapper mapper(value, path);
  return mapper && mapper.map("op", each.op) && mapper.map("type", each.types) && mapper.map("set", each.set) &&
         mapper.map("stride", each.strides) && mapper.map("offset", each.offsets) && mapper.map("seed", each.seed) &&
         mapper.map("kernels", each.kernels) && mapper.map("witness", each.witness);
}

namespace {

// The parser recurses. A file of witnesses nests four deep.
constexpr int kMostDepth = 64;

void expectShallow(llvm::StringRef text) {
  int depth = 0;
  bool isQuoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (isQuoted && text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      isQuoted = !isQuoted;
    } else if (!isQuoted && (text[i] == '[' || text[i] == '{')) {
      if (++depth > kMostDepth) failUsage("it nests deeper than ", kMostDepth, " levels");
    } else if (!isQuoted && (text[i] == ']' || text[i] == '}')) {
      --depth;
    }
  }
}

Witnesses parse(std::span<const std::byte> bytes) {
  llvm::StringRef text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  text.consume_front("\xef\xbb\xbf");
  expectShallow(text);
  llvm::Expected<llvm::json::Value> value = llvm::json::parse(text);
  if (!value) failUsage(llvm::toString(value.takeError()));
  llvm::json::Path::Root root;
  llvm::json::ObjectMapper mapper(*value, root);
  int64_t version = 0;
  const bool hasVersion = mapper && mapper.map("version", version);
  if (hasVersion && version != kWitnessFormatVersion)
    failUsage("it has version ", version, ", and this Tenon reads version ", kWitnessFormatVersion);
  Witnesses witnesses;
  if (!hasVersion || !mapper.map("device", witnesses.device) || !mapper.map("arch", witnesses.arch) ||
      !mapper.map("cases", witnesses.cases)) {
    failUsage(llvm::toString(root.getError()));
  }
  return witnesses;
}

}  // namespace

WitnessedCase caseOf(const std::string& op, const Options& request, const Trial& trial) {
  return {op, request.types, request.set, request.strides, request.offsets, request.seed, trial.kernels, trial.witness};
}

Options requestOf(const WitnessedCase& recorded, Options options) {
  options.types = recorded.types;
  options.set = recorded.set;
  options.strides = recorded.strides;
  options.offsets = recorded.offsets;
  options.seed = recorded.seed;
  return options;
}

std::string describe(const WitnessedCase& recorded) {
  return concat(recorded.witness.empty() ? "no result" : recorded.witness, recorded.kernels.empty() ? "" : " of ",
                recorded.kernels);
}

Witnesses readWitnesses(const std::string& path, const Witnesses& like) {
  const MappedFile file = mapFile(path);
  Witnesses witnesses = withContext(path + " is no file of witnesses", [&] { return parse(file.bytes); });
  if (witnesses.cases.empty()) failUsage(path, " has no cases");
  if (witnesses.device != like.device || witnesses.arch != like.arch) {
    failUsage(path, " was recorded with the device ", quote(witnesses.device), " and sm_", witnesses.arch,
              ", and bits may differ with ", quote(like.device), " and sm_", like.arch);
  }
  return witnesses;
}

void expectWitnessFile(const std::string& path) {
  expectPlaceForFile(path);
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return;
  const MappedFile file = mapFile(path);
  if (!file.bytes.empty())
    withContext(concat("--witness would replace ", path, ", which holds no witnesses"), [&] { parse(file.bytes); });
}

void writeWitnesses(const std::string& path, const Witnesses& witnesses) {
  const auto lineOf = [](const WitnessedCase& each) {
    const llvm::json::Value value = llvm::json::Object{
        {"op", jsonText(each.op)}, {"type", each.types}, {"set", each.set},         {"stride", each.strides},
        {"offset", each.offsets},  {"seed", each.seed},  {"kernels", each.kernels}, {"witness", each.witness}};
    return llvm::formatv("\n{0}", value).str();
  };
  const std::string text =
      concat(R"({"version": )", kWitnessFormatVersion, R"(, "device": ")", witnesses.device, R"(", "arch": )",
             witnesses.arch, R"(, "cases": [)", join(witnesses.cases, ",", lineOf), "\n]}\n");
  writeText(path, text);
}

}  // namespace tenon::cli
