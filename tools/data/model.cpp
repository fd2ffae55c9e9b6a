// Finds a model's parts, checks that they belong together, and gives each tensor its role.
#include "tools/data/model.h"

#include <set>

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/Regex.h>

namespace tenon {
namespace {

constexpr int64_t kMostParts = 99'999;
constexpr std::string_view kEmbedding = "token_embd.weight";

std::string suffixOf(int64_t part, int64_t count) {
  return llvm::formatv("-{0,0+5}-of-{1,0+5}.gguf", part + 1, count).str();
}

std::vector<std::string> listParts(const std::string& path) {
  const GgufFile file(path);
  if (!file.hasMetadata("split.count")) return {path};
  const std::optional<int64_t> stated = file.integer("split.count");
  if (!stated) failUsage(path, " is corrupt: its split.count is no integer");
  const int64_t count = *stated;
  if (count == 0 || count == 1) return {path};  // a merged model says 0
  const int64_t own = file.integer("split.no").value_or(-1);
  if (count > kMostParts || own < 0 || own >= count)
    failUsage(path, " is corrupt: its split.no is ", own, ", and its split.count ", count);
  llvm::StringRef stem = path;
  if (!stem.consume_back(suffixOf(own, count))) {
    failUsage(path, " is part ", own + 1, " of ", count, " of a model; to find the others, its name must end in ",
              suffixOf(own, count));
  }
  std::vector<std::string> parts;
  parts.reserve(count);
  for (int64_t part = 0; part < count; ++part) parts.push_back(stem.str() + suffixOf(part, count));
  return parts;
}

GgufFile openPart(const std::vector<std::string>& parts, int64_t index) {
  GgufFile file(parts[index]);
  const int64_t count = std::ssize(parts);
  if (count > 1 && (file.integer("split.no") != index || file.integer("split.count") != count))
    failUsage(parts[index], " is not part ", index + 1, " of ", count, ", by its split.no and split.count");
  return file;
}

bool isNoProduct(const GgufTensor& tensor) {
  static const llvm::Regex kNames(
      R"((^|\.)(bias|scale|input_scale|ssm_a|ssm_d|token_types|dw|embed_tokens|time_mix_first)(\.weight)?$)"
      R"(|(_embd|_rel_b|_ape)(\.|$)|norm|conv[0-9]|conv\.conv|_lerp)");
  const bool isInteger = tensor.format != nullptr && tensor.format->element && !isFloat(*tensor.format->element);
  return isInteger || tensor.shape.size() > 3 || kNames.match(tensor.name);
}

void addTensor(const GgufTensor& tensor, bool isTied, Model& model) {
  const Shape& shape = tensor.shape;
  if (shape.size() < 2 || valueCount(shape) == 0) return;
  const bool isOutput = isTied && tensor.name == kEmbedding && shape.size() == 2;
  if (!isOutput && isNoProduct(tensor)) {
    model.others.push_back(tensor);
    return;
  }
  const int64_t slices = shape.size() == 3 ? shape[0] : 1;
  Model::Role role = isOutput ? Model::Role::TiedOutput : Model::Role::Matrix;
  if (slices > 1) role = llvm::StringRef(tensor.name).contains("exps") ? Model::Role::Experts : Model::Role::Heads;
  model.weights.push_back({tensor, role, slices, shape[shape.size() - 2], shape.back()});
}

}  // namespace

Model readModel(const std::string& path) {
  Model model{listParts(path)};
  std::vector<GgufTensor> tensors;
  std::set<std::string> names;
  for (const auto& [index, part] : llvm::enumerate(model.parts)) {
    const GgufFile file = openPart(model.parts, static_cast<int64_t>(index));
    for (const GgufTensor& tensor : file.tensors()) {
      if (!names.insert(tensor.name).second) failUsage(part, " has ", quote(tensor.name), ", as an earlier part does");
      tensors.push_back(tensor);
    }
  }

  // Only the first part has the model's metadata.
  const GgufFile first(model.parts.front());
  const std::optional<int64_t> promised = first.integer("split.tensors.count");
  if (model.parts.size() > 1 && promised && *promised != std::ssize(tensors))
    failUsage(model.parts.front(), " says that the model has ", *promised, " tensors, but its parts have ",
              tensors.size());
  const std::string architecture(first.text("general.architecture").value_or(""));
  if (const std::optional<int64_t> used = first.integer(architecture + ".expert_used_count"); used > 0)
    model.expertsUsed = used;
  // An encoder has an embedding, but no logits.
  const bool isTied = !names.contains("output.weight") && first.integer(architecture + ".attention.causal") != 0;
  for (const GgufTensor& tensor : tensors) addTensor(tensor, isTied, model);
  return model;
}

HostTensor readModelTensor(const std::string& path, std::string_view name) {
  if (const GgufFile file(path); file.hasTensor(name)) return file.tensor(name);
  const std::vector<std::string> parts = listParts(path);
  std::vector<std::string> names;
  // A part that is missing matters only if no other has the tensor.
  std::optional<std::string> obstacle;
  for (int64_t index = 0; index < std::ssize(parts); ++index) {
    std::optional<GgufFile> file;
    try {
      file = openPart(parts, index);
    } catch (const Error& error) {
      if (!obstacle) obstacle = error.what();
      continue;
    }
    if (file->hasTensor(name)) return file->tensor(name);
    for (const GgufTensor& tensor : file->tensors()) names.push_back(tensor.name);
  }
  if (obstacle) failUsage(quote(name), " is in no part of the model that can be read: ", *obstacle);
  failNoTensor(parts.size() > 1 ? concat("the model of ", path, ", in ", parts.size(), " parts,") : path, name, names);
}

}  // namespace tenon
