// Fills, uploads and reads back operands.
#include "tools/cli/request/buffers.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "tools/cli/request/inputs.h"
#include "tools/data/planar.h"
#include "tools/pack/packer.h"

namespace tenon::cli {
namespace {

constexpr std::byte kPoison{0xff};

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

HostTensor valuesOf(const Operand& operand, uint64_t seed, bool onGpu) {
  const Format& format = operand.storedFormat();
  if (operand.planes && format.tiles.isTiled()) return fromPlanes(format, operand.shape, operand.planes->bytes);
  if (operand.planes) {
    if (const int64_t size = byteSize(format, operand.shape); size != std::ssize(operand.planes->bytes))
      failUsage(describe(format, operand.shape), " takes ", size, " bytes, not ", operand.planes->bytes.size());
    return {&format, operand.shape, operand.planes->bytes, operand.planes->owner};
  }
  if (operand.fill && format.element == Element::I64) {
    return makeTensor(format, operand.shape, [&](std::span<std::byte> bytes) {
      for (size_t at = 0; at < bytes.size(); at += sizeof(int64_t))
        std::memcpy(&bytes[at], &*operand.fill, sizeof(int64_t));
    });
  }
  if (operand.fill) {
    const double value = decodeElement(format.element.value_or(Element::F32), *operand.fill);
    const auto produce = [&](int64_t, std::span<double> values) { std::ranges::fill(values, value); };
    return generateTensor(format, operand.shape, produce);
  }
  return operand.file ? convertInput(operand.name(), *operand.file, format)
                      : keepPromises(operand, drawStored(operand, operand.shape, seed, onGpu));
}

HostTensor scalarOf(const Operand& operand) {
  const Format& format = *findFormat(findElement(operand.type) ? operand.type : operand.type == "bool" ? "u8" : "i64");
  return makeTensor(format, {},
                    [&](std::span<std::byte> bytes) { std::memcpy(bytes.data(), &operand.scalar, bytes.size()); });
}

PlacedTensor place(const Operand& operand, uint64_t seed, bool onGpu, std::optional<HostTensor>& stored) {
  const Format& format = *operand.format;
  if (operand.parameter->access == Access::Out) return {format, operand.shape, operand.placement};
  if (operand.packer == nullptr) return PlacedTensor(valuesOf(operand, seed, onGpu), operand.placement);
  stored = valuesOf(operand, seed, onGpu);
  if (!stored->decoded && operand.packer->isAdded(*stored->format)) stored = operand.packer->withValues(*stored, onGpu);
  return PlacedTensor(operand.isPacked() ? operand.packer->pack(*stored, format, onGpu) : *stored, operand.placement);
}

}  // namespace

HostTensor drawStored(const Operand& operand, const Shape& shape, uint64_t seed, bool onGpu) {
  const Format& format = operand.storedFormat();
  const bool isAdded = operand.packer != nullptr && operand.packer->isAdded(format);
  const HostTensor drawn =
      drawTensor(operand.draw, isAdded ? formatOf(Element::F32) : format, shape, seed, operand.name());
  return isAdded ? operand.packer->imitate(drawn, format, onGpu) : drawn;
}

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

NamedTensors Buffers::inputs(bool withViews) const {
  NamedTensors tensors;
  for (size_t i = 0; i < views_.size(); ++i) {
    if (!isView(*operands_[i].parameter)) tensors[operands_[i].name()] = scalarOf(operands_[i]);
    if (!withViews) continue;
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
