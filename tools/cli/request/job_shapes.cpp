// Gives a job's operands their formats and shapes, once its dimensions are known.
#include <utility>

#include <llvm/ADT/STLExtras.h>

#include "dispatcher/extents.h"
#include "tools/cli/request/draws.h"
#include "tools/cli/request/job.h"
#include "tools/pack/packer.h"

namespace tenon::cli {

void Job::spread(const Merge& merge, int64_t value) {
  auto [given, other] = merge.axes;
  if (set_.contains(other)) std::swap(given, other);
  if (set_.contains(other)) failUsage("a sweep varies ", merge.product(), ", so --set can give only one of the two");
  const int64_t factor = values_.try_emplace(given, 1).first->second;
  if (factor < 1 || value % factor != 0)
    failUsage(merge.product(), " cannot be ", value, ", since ", given, " = ", factor);
  values_[other] = value / factor;
}

void Job::followTies() {
  for (const auto& [name, leader] : ties_) {
    if (values_.contains(leader)) values_[name] = values_.at(leader);
  }
}

bool Job::follows(const Expr& extent, const std::string& dimension) const {
  const Merge& merge = op().table().merge;
  if (dimension == merge.name.text &&
      llvm::any_of(merge.axes, [&](const std::string& axis) { return mentions(extent, axis); }))
    return true;
  return mentions(extent, dimension) ||
         llvm::any_of(ties_, [&](const auto& tie) { return tie.second == dimension && mentions(extent, tie.first); });
}

void Job::resize(const Values& dimensions) {
  const Merge& merge = op().table().merge;
  for (const auto& [name, value] : dimensions) {
    if (name == merge.name.text) {
      spread(merge, value);
    } else {
      values_[name] = value;
    }
  }
  followTies();
  for (Operand& operand : operands_) operand.shape.clear();
  isShaped_ = false;
}

std::vector<std::string> Job::missing() const {
  std::vector<std::string> names = namesOf(op().interface(), [&](const Parameter& each) {
    return !isView(each) && !each.fallback && !set_.contains(each.name);
  });
  for (const Dimension& dimension : op().interface().dimensions) {
    if (!values_.contains(dimension.name)) names.push_back(dimension.name);
  }
  return names;
}

void Job::checkStorage(Operand& operand) {
  const std::string& name = operand.name();
  const Format& format = *operand.format;
  if (operand.parameter->access != Access::Out) {
    // Bytes are packed already, unless the weights are a user's and take just as many as they are stored.
    const bool isStored = !operand.planes || (format.base != nullptr && packer_->isAdded(*format.base) &&
                                              std::ssize(operand.planes->bytes) == storedBytes(format, operand.shape) &&
                                              storedBytes(format, operand.shape) != byteSize(format, operand.shape));
    const bool packs = isStored && format.base != nullptr && packer_->findPacked(types_.at(name)) == &format;
    if (packs || packer_->isAdded(format)) operand.packer = packer_.get();
  }
  if (operand.storage.isTiled()) {
    if (operand.placement.stride) failUsage(name, " takes no stride: ", format.name, " is tiled");
    return;
  }
  if (operand.planes && format.decoder != nullptr) {
    failUsage(name, " has the shape ", operand.writtenShape(), " and the type ", format.name, ", but its file holds ",
              tenon::describe(*operand.planes->format, operand.planes->shape),
              "; only a tiled format, or one of your own, is read from its bytes");
  }
  for (const int64_t values : {operand.placement.offset, operand.placement.stride.value_or(0)}) {
    if (values % operand.storage.blockValues == 0) continue;
    failUsage("the stride and the offset of ", name, " must be whole blocks of ", format.name, ", of ",
              operand.storage.blockValues, " values");
  }
}

void Job::shapeOperands() {
  if (const std::vector<std::string> names = missing(); !names.empty()) {
    failUsage(op().name(), " needs a value for ", join(names), "; add --set ", join(names, "=...,"), "=...");
  }
  Extents extents(op(), types_, values_, dispatcher_->device());
  for (Operand& operand : operands_) {
    const std::string& type = operand.type = types_.at(operand.name());
    if (!isView(*operand.parameter)) continue;
    const std::optional<Storage> storage = loaded_->program().storageOf(type);
    operand.storage = storage.value_or(Storage{});
    operand.format = storage ? formatIn(loaded_->program(), type) : findFormat(type);
    if (operand.format == nullptr) {
      // If the source has no such type, this is where its error shows.
      op().catalog().headerOf(extents.instance());
      failUsage(operand.name(), " has the type ", type, ", of which the command line cannot make values");
    }
    for (const std::string& axis : batchNamesOf(operand)) {
      if (values_.contains(axis) || !operand.shape.empty())
        operand.shape.push_back(values_.contains(axis) ? values_.at(axis) : 1);
    }
    // The dispatcher refuses an extent that has no value, and names it.
    for (const auto& [axis, written] : llvm::enumerate(operand.parameter->shape))
      extents.add(operand.name(), static_cast<int>(axis),
                  operand.shape.emplace_back(extents.evaluate(written).value_or(0)));
    if (operand.file) operand.shape = operand.file->shape;
    checkStorage(operand);
    operand.draw = findDraw(*loaded_, *operand.parameter, values_);
  }
}

const std::vector<Operand>& Job::operands() {
  if (!std::exchange(isShaped_, true)) shapeOperands();
  return operands_;
}

std::vector<Argument> Job::sketch() {
  std::vector<Argument> request;
  for (const Operand& operand : operands())
    request.push_back(operand.argument((request.size() << 58) + kBufferAlignment));
  return request;
}

}  // namespace tenon::cli
