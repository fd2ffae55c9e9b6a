// Reads an op's `weights`, and counts the matrices that ids choose.
#include "tools/cli/timing/weights.h"

#include <llvm/ADT/STLExtras.h>

#include "tools/data/experts.h"

namespace tenon::cli {
namespace {

// The operand that chooses among a stack's matrices; null if a call reads them all.
const Operand* findIds(Job& job, const Operand& stack) {
  const std::vector<Operand>& operands = job.operands();
  const OpDeclaration* declaration = job.declaration();
  if (declaration == nullptr) {
    const auto ids = llvm::find_if(
        operands, [](const Operand& each) { return each.draw.kind == DrawRule::Kind::Choices && !each.isWritten(); });
    return stack.shape.size() == 3 && ids != operands.end() ? &*ids : nullptr;
  }
  const auto weights = std::ranges::find(declaration->weights, stack.name(), &Weights::operand);
  if (weights == declaration->weights.end() || weights->ids.empty()) return nullptr;
  return &*std::ranges::find(operands, weights->ids, &Operand::name);
}

HostTensor valuesOf(const Operand& ids, Job& job, const Buffers& buffers, const NamedTensors& elsewhere) {
  const std::vector<Operand>& operands = job.operands();
  if (!ids.isWritten()) return buffers.onHost(&ids - operands.data()).gather();
  NamedTensors tensors = buffers.inputs();
  tensors.insert(elsewhere.begin(), elsewhere.end());
  for (const Operand& each : operands) {
    if (each.format != nullptr && (!tensors.contains(each.name()) || tensors.at(each.name()).shape != each.shape))
      tensors[each.name()] = {.format = each.format, .shape = each.shape, .bytes = {}, .owner = {}};
  }
  if (job.reference() == nullptr) failUsage("the op's 'choose' needs it to have a body");
  return job.reference()->choose(tensors, ids.name());
}

}  // namespace

std::vector<size_t> findWeights(Job& job) {
  const Signature& interface = job.op().interface();
  std::vector<size_t> indices;
  if (const OpDeclaration* declaration = job.declaration()) {
    for (const Weights& each : declaration->weights)
      indices.push_back(interface.findParameter(each.operand) - interface.parameters.data());
    return indices;
  }
  std::vector<size_t> stable;
  for (const auto& [index, each] : llvm::enumerate(interface.parameters)) {
    const std::string shape = Operand{&each}.writtenShape();
    const bool isSplit = each.shape.size() == 2 && each.shape[0].text == "+" && each.shape[1].text == "K";
    if (each.access == Access::In && (shape == "[N, K]" || shape == "[E, N, K]" || isSplit)) indices.push_back(index);
    if (each.isStable) stable.push_back(index);
  }
  return indices.empty() ? stable : indices;
}

std::vector<size_t> findRotated(Job& job) {
  const std::vector<Operand>& operands = job.operands();
  std::vector<size_t> indices = findWeights(job);
  const auto rank = [](const Operand& each) {
    if (each.format == nullptr || each.isWritten()) return int64_t{-1};
    return each.name() == "w" ? INT64_MAX : byteSize(*each.format, each.shape);
  };
  if (const auto found = std::ranges::max_element(operands, {}, rank);
      indices.empty() && found != operands.end() && rank(*found) >= 0)
    indices = {static_cast<size_t>(found - operands.begin())};
  if (llvm::all_of(indices, [&](size_t index) { return valueCount(operands[index].shape) == 0; }))
    failUsage("there is no input to read, so nothing to time");
  return indices;
}

int64_t bytesRead(Job& job, const Buffers& buffers, std::span<const size_t> weights, const NamedTensors& elsewhere) {
  std::map<const Operand*, HostTensor> known;
  int64_t bytes = 0;
  for (const size_t index : weights) {
    const Operand& operand = job.operands()[index];
    const Shape& shape = operand.shape;
    const Operand* ids = shape.size() == 3 ? findIds(job, operand) : nullptr;
    if (ids != nullptr && !known.contains(ids)) known[ids] = valuesOf(*ids, job, buffers, elsewhere);
    bytes += ids != nullptr ? countChosen(known.at(ids), shape[0]) * storedBytes(*operand.format, {shape[1], shape[2]})
                            : storedBytes(*operand.format, shape);
  }
  return bytes;
}

}  // namespace tenon::cli
