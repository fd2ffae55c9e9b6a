// Fills, uploads and reads back operands.
#include "tools/cli/request/buffers.h"

#include <algorithm>
#include <random>
#include <set>

#include <llvm/Support/xxhash.h>

#include "tools/cli/request/inputs.h"
#include "tools/data/experts.h"
#include "tools/data/planar.h"
#include "tools/pack/packer.h"
#include "tools/reference/experts.h"

namespace tenon::cli {
namespace {

constexpr std::byte kPoison{0xff};

HostTensor randomIndices(const Operand& operand, const Format& format, int64_t most, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<double> values(valueCount(operand.shape));
  for (double& value : values) value = static_cast<double>(random() % (most + 2)) - 1;
  if (operand.isCount && !values.empty() && std::ranges::max(values) < 1)
    values.front() = static_cast<double>(random() % most) + 1;
  return encodeTensor(format, operand.shape, values);
}

// A signed row has -1 for a value that would repeat, and an unsigned one the next that is free.
HostTensor keepPromises(const Operand& operand, const HostTensor& drawn) {
  if (!operand.isDistinct && !operand.isSorted) return drawn;
  std::vector<double> values = decodeTensor(drawn);
  const int64_t length = operand.shape.back();
  const bool canPad = isSigned(drawn.format->element.value_or(Element::I32));
  for (auto row = values.begin(); row != values.end(); row += length) {
    std::set<double> taken;
    for (double& value : std::span(row, operand.isDistinct ? length : 0)) {
      if (value >= 0 && taken.contains(value)) value = canPad ? -1 : *taken.rbegin() + 1;
      taken.insert(value);
    }
    if (operand.isSorted) std::sort(row, row + length);
  }
  return encodeTensor(*drawn.format, operand.shape, values);
}

HostTensor valuesOf(const Operand& operand, const Format& format, uint64_t seed) {
  if (operand.experts && !operand.file && !operand.fill) return chooseExperts(operand.shape, *operand.experts, seed);
  if (operand.planes) return fromPlanes(format, operand.shape, operand.planes->bytes);
  if (operand.fill) {
    const auto produce = [&](int64_t, std::span<double> values) { std::ranges::fill(values, *operand.fill); };
    return generateTensor(format, operand.shape, produce);
  }
  // By name, so that an operand's values do not depend on the order of a kernel's parameters.
  const uint64_t own = seed ^ llvm::xxh3_64bits(operand.name());
  if (operand.most && !operand.file) return randomIndices(operand, format, *operand.most, own);
  return operand.file ? convertInput(operand.name(), *operand.file, format)
                      : keepPromises(operand, randomTensor(format, operand.shape, own, operand.deviation));
}

PlacedTensor place(const Operand& operand, uint64_t seed, bool onGpu, std::optional<HostTensor>& stored) {
  const Format& format = *operand.format;
  if (operand.parameter->access == Access::Out) return {format, operand.shape, operand.placement};
  if (operand.packer == nullptr) return PlacedTensor(valuesOf(operand, format, seed), operand.placement);
  stored = valuesOf(operand, *format.base(), seed);
  return PlacedTensor(operand.packer->pack(*stored, format, onGpu), operand.placement);
}

}  // namespace

Buffers::Buffers(const std::vector<Operand>& operands, uint64_t seed, bool onGpu)
    : operands_(operands), isOnGpu_(onGpu), views_(operands.size()) {
  for (size_t i = 0; i < operands.size(); ++i) {
    Argument& argument = request_.emplace_back(operands[i].argument(0));
    if (operands[i].format == nullptr) continue;
    PlacedTensor& host = views_[i].host.emplace(place(operands[i], seed, onGpu, views_[i].stored));
    auto start = reinterpret_cast<uint64_t>(host.storage().data());
    if (onGpu) {
      GpuBuffer& device = views_[i].device.emplace(host.storage().size());
      device.upload(host.storage());
      start = device.address();
    }
    argument.value = static_cast<int64_t>(start) + host.layout().baseOffset;
  }
}

std::optional<HostTensor> Buffers::chosenExperts(const NamedTensors& elsewhere) const {
  const auto ids = std::ranges::find_if(operands_, [](const Operand& each) { return each.experts.has_value(); });
  if (ids == operands_.end()) return std::nullopt;
  if (!ids->isWritten()) return onHost(ids - operands_.begin()).gather();
  const auto matrix = [&](const std::string& name) -> std::optional<HostTensor> {
    const auto found = std::ranges::find(operands_, name, &Operand::name);
    if (found == operands_.end() || found->isWritten() || found->shape.size() != 2) return std::nullopt;
    return found->format != nullptr ? onHost(found - operands_.begin()).gather() : elsewhere.at(name);
  };
  const std::optional<HostTensor> router = matrix("router");
  const std::optional<HostTensor> x = matrix("x");
  if (!router || !x || router->shape[1] != x->shape[1]) return std::nullopt;
  return routeTokens(*router, *x, std::min(ids->shape.back(), router->shape[0]));
}

int64_t Buffers::bytesRead(const std::vector<Operand>& all, std::span<const size_t> weights,
                           const NamedTensors& elsewhere) const {
  const std::optional<HostTensor> ids = chosenExperts(elsewhere);
  int64_t bytes = 0;
  for (const size_t index : weights) {
    const Shape& shape = all[index].shape;
    const Format& format = *all[index].format;
    bytes += ids && shape.size() == 3 ? countChosen(*ids, shape[0]) * storedBytes(format, {shape[1], shape[2]})
                                      : storedBytes(format, shape);
  }
  return bytes;
}

uint64_t Buffers::workspace(const Choice& choice) {
  if (!isOnGpu_ || choice.workspaceBytes == 0) return 0;
  workspace_.emplace(choice.workspaceBytes).upload(std::vector(choice.workspaceBytes, kPoison));
  return workspace_->address();
}

void Buffers::restore() {
  for (size_t i = 0; i < views_.size(); ++i) {
    if (views_[i].device && operands_[i].isWritten()) views_[i].device->upload(views_[i].host->storage());
  }
}

NamedTensors Buffers::inputs() const {
  NamedTensors tensors;
  for (size_t i = 0; i < views_.size(); ++i) {
    if (const std::string& type = operands_[i].parameter->type; !views_[i].host && (type == "f32" || type == "int")) {
      const int64_t bits = operands_[i].scalar;
      const double value = type == "int" ? static_cast<double>(bits) : decodeElement(Element::F32, bits);
      tensors[operands_[i].name()] = encodeTensor(formatOf(Element::F32), {}, {&value, 1});
    }
    if (views_[i].host && operands_[i].parameter->access != Access::Out)
      tensors[operands_[i].name()] = views_[i].stored ? *views_[i].stored : views_[i].host->gather();
    if (operands_[i].parameter->access == Access::InOut && views_[i].host)
      tensors[nameBefore(operands_[i].name())] = tensors.at(operands_[i].name());
  }
  return tensors;
}

std::optional<Diagnostic> Buffers::collect(NamedTensors& outputs) {
  for (size_t i = 0; i < views_.size(); ++i) {
    const Operand& operand = operands_[i];
    if (!operand.isWritten()) continue;
    std::optional<PlacedTensor> copy;
    if (views_[i].device)
      views_[i].device->download(copy.emplace(*operand.format, operand.shape, operand.placement).storage());
    const PlacedTensor& result = copy ? *copy : *views_[i].host;
    if (const std::optional<int64_t> offset = result.firstTouchedGap()) {
      return Diagnostic{Rule::OutOfBounds, operand.parameter->location,
                        concat("the kernel wrote outside ", operand.name(), ", at byte ", *offset,
                               " from its base; --device sim shows where")};
    }
    outputs[operand.name()] = operand.storage.isTiled() ? result.gatherPlanes() : result.gather();
  }
  return std::nullopt;
}

}  // namespace tenon::cli
