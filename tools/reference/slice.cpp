// Splits each tensor's axes into the batch's and the operand's own.
#include "tools/reference/slice.h"

#include <cstring>

#include "dispatcher/optional_axis.h"
#include "simulator/arithmetic.h"

namespace tenon::reference {
namespace {

struct Axes {
  Shape batch;  // from the innermost
  Shape own;
};

Axes axesOf(const Parameter& parameter, const HostTensor& tensor) {
  Shape shape = tensor.shape;
  if (const int axis = omittedAxis(parameter, static_cast<int>(shape.size())); axis < std::ssize(shape))
    shape.insert(shape.begin() + axis, 1);
  if (shape.size() < parameter.shape.size())
    failUsage("'", parameter.name, "' has ", parameter.shape.size(), " axes, unlike ",
              describe(*tensor.format, tensor.shape));
  const auto rank = std::ssize(parameter.shape);
  return {{shape.rbegin() + rank, shape.rend()}, {shape.end() - rank, shape.end()}};
}

// The outputs have a slice for each of the batch's.
Shape batchOf(const Signature& signature, const NamedTensors& operands) {
  const auto output =
      std::ranges::find_if(signature.parameters, [](const Parameter& each) { return each.access != Access::In; });
  return output == signature.parameters.end() ? Shape() : axesOf(*output, operandNamed(operands, output->name)).batch;
}

// Neighbouring slices of the batch share one of an operand that has fewer.
int64_t sliceOf(const Parameter& parameter, Shape own, Shape batch, int64_t index) {
  own.resize(std::max(own.size(), batch.size()), 1);
  batch.resize(own.size(), 1);
  int64_t slice = 0;
  int64_t count = 1;
  for (size_t axis = 0; axis < own.size(); index /= batch[axis++]) {
    if (own[axis] == 0 || batch[axis] % own[axis] != 0 || (parameter.access != Access::In && own[axis] != batch[axis]))
      failUsage("'", parameter.name, "' has ", own[axis], " slices on an axis where the batch has ", batch[axis]);
    slice += count * (index % batch[axis] / (batch[axis] / own[axis]));
    count *= own[axis];
  }
  return slice;
}

}  // namespace

const HostTensor& operandNamed(const NamedTensors& operands, const std::string& name) {
  const auto found = operands.find(name);
  if (found == operands.end()) failUsage("the reference needs an operand named '", name, "'");
  return found->second;
}

int64_t Slice::countIn(const Signature& signature, const NamedTensors& operands) {
  return valueCount(batchOf(signature, operands));
}

Slice::Slice(const Program& program, const Signature& signature, const NamedTensors& operands, int64_t index)
    : program_(program), signature_(signature), operands_(operands), index_(index) {
  using Kind = Variable::Kind;
  for (const Parameter& parameter : signature.parameters) {
    const HostTensor& tensor = operandNamed(operands, parameter.name);
    const Shape shape = axesOf(parameter, tensor).own;
    const Storage storage = program.storageOf(std::string(tensor.format->name)).value_or(Storage{});
    numbers_[Variable{Kind::Alignment, parameter.name}.spelling()] = kBufferAlignment;
    int64_t stride = 1;
    for (int axis = static_cast<int>(shape.size()); axis-- > 0;) {
      numbers_[Variable{Kind::Extent, parameter.name, axis}.spelling()] = shape[axis];
      numbers_[Variable{Kind::Stride, parameter.name, axis}.spelling()] = stride;
      stride *= axis + 1 == std::ssize(shape) ? shape[axis] / storage.blockValues * storage.blockUnits : shape[axis];
    }
  }
  for (const Dimension& each : signature.dimensions)
    numbers_[each.name] =
        numbers_.at(Variable{Kind::Extent, signature.parameters[each.parameter].name, each.axis}.spelling());
}

Inputs Slice::inputs() {
  return {[this](const Routine::Argument& each) { return argument(each); },
          [this](const HostCall& call, const Shape& extents) -> Array& { return operand(call, extents); }};
}

int64_t Slice::argument(const Routine::Argument& argument) const {
  if (numbers_.contains(argument.name)) return numbers_.at(argument.name);
  if (signature_.findParameter(argument.name) == nullptr)
    failUsage("a reference runs on no device, so it cannot read '", argument.name, "'");
  const HostTensor& scalar = operands_.at(argument.name);
  int64_t bits = 0;
  if (scalar.format->blockBytes == sizeof bits) {
    std::memcpy(&bits, scalar.bytes.data(), sizeof bits);
    return bits;
  }
  const double value = decodeTensor(scalar).at(0);
  return argument.isFloat ? simulator::encodeFloat(argument.type, value)
                          : simulator::signExtend(static_cast<int64_t>(value), argument.type);
}

Array Slice::valuesOf(const Parameter& parameter, const HostTensor& whole) const {
  const auto [batch, own] = axesOf(parameter, whole);
  Array array{.name = parameter.name, .shape = own, .format = whole.format};
  const int64_t slice = sliceOf(parameter, batch, batchOf(signature_, operands_), index_);
  if (!whole.bytes.empty()) array.bytes = whole.bytes.data() + (slice * (std::ssize(whole.bytes) / valueCount(batch)));
  return array;
}

void Slice::makeOutput(const Parameter& parameter, const HostCall& call, Array& array) const {
  // Of a format, the reference writes the units.
  const auto unitsOf = [&](const std::string& name) {
    Array values = valuesOf(parameter, operandNamed(operands_, name));
    if (const ast::Codec* codec = program_.findFormat(std::string(values.format->name))) {
      const int64_t bytes = values.format->bytesOf(values.shape.back());
      values.format = &formatOf(codec->planes.front().unit);
      values.shape.back() = bytes / values.format->blockBytes;
    }
    return values;
  };
  array.actual = std::make_unique<Array>(unitsOf(parameter.name));
  const Format& format = *array.actual->format;
  if (!format.element || isFloat(*format.element) != call.isFloat)
    failUsage("the reference writes ", call.isFloat ? "floats" : "integers", " to '", parameter.name, "', not ",
              format.name);
  array.holdsFloats = call.isFloat;
  array.isJudged = call.isJudged;
  array.cells.resize(valueCount(array.shape));
  array.limits.assign(array.cells.size(), parameter.access == Access::Out ? kUnwritten : 0);
  if (parameter.access == Access::Out) return;
  const Array before = unitsOf(nameBefore(parameter.name));
  if (before.shape != array.shape)
    failUsage(parameter.name, "[", join(array.shape), "] was [", join(before.shape), "] before the op");
  if (call.isFloat) before.format->requireDecoder()(before.bytes, array.cells);
  for (int64_t i = 0; !call.isFloat && i < std::ssize(array.cells); ++i)
    array.cells[i] = std::bit_cast<double>(integerAt(before, i));
}

// The extents count units. A tiled format has its planes only where the host knows nothing else of it.
Array& Slice::operand(const HostCall& call, const Shape& extents) {
  const std::string name = call.name.substr(0, call.name.find('.'));
  const Parameter& parameter = *signature_.findParameter(name);
  Array& array = arrays_[call.name] = {.name = name, .shape = extents};
  if (!call.isUsed) return array;
  if (parameter.access != Access::In) {
    makeOutput(parameter, call, array);
    return array;
  }
  Array values = valuesOf(parameter, operandNamed(operands_, name));
  const Format& format = *values.format;
  const std::string type =
      signature_.findTypeParameter(parameter.type) != nullptr ? std::string(format.name) : parameter.type;
  const ast::Codec* codec = program_.findFormat(type);
  if (codec == nullptr) return array = std::move(values);

  const size_t plane = std::ranges::find(codec->planes, call.name.substr(std::min(name.size() + 1, call.name.size())),
                                         &ast::Plane::name) -
                       codec->planes.begin();
  const size_t index = plane == codec->planes.size() ? 0 : plane;
  array.format = &formatOf(codec->planes[index].unit);
  if (format.name == type && !format.tiles.isTiled()) array.bytes = values.bytes;
  if (format.name == type && format.isOpaque() && values.shape.size() == 2 && values.bytes != nullptr)
    array.bytes = values.bytes + format.tiles.offsetOf(index, values.shape[0], values.shape[1]).value_or(0);
  const std::shared_ptr<const HostTensor>& decoded = operands_.at(name).decoded;
  array.decoded = std::make_unique<Array>(decoded ? valuesOf(parameter, *decoded) : std::move(values));
  return array;
}

std::vector<const Array*> Slice::outputs() const {
  std::vector<const Array*> outputs;
  for (const auto& [name, array] : arrays_) {
    if (array.actual) outputs.push_back(&array);
  }
  return outputs;
}

}  // namespace tenon::reference
