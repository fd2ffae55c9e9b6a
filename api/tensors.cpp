// Counts strides in units, finds the batch axes, and reads scalars.
#include "api/tensors.h"

#include <strings.h>

#include "contracts/element.h"
#include "dispatcher/optional_axis.h"

namespace tenon::api {
namespace {

// DLPack's pinned and managed memory, which both the host and a GPU can use.
constexpr int kPinned = 3;
constexpr int kManaged = 13;

// Views without data lie this far apart, so that all of a request's fit below 2^63.
constexpr int kPretendedSpanBits = 57;

struct NamedDtype {
  const char* name;
  uint8_t code;
  uint8_t bits;
};
constexpr NamedDtype kDtypes[] = {{"f32", TENON_FLOAT, 32},
                                  {"f16", TENON_FLOAT, 16},
                                  {"bf16", TENON_BFLOAT, 16},
                                  {"i8", TENON_INT, 8},
                                  {"u8", TENON_UINT, 8},
                                  {"i16", TENON_INT, 16},
                                  {"u16", TENON_UINT, 16},
                                  {"i32", TENON_INT, 32},
                                  {"u32", TENON_UINT, 32},
                                  {"i64", TENON_INT, 64},
                                  {"bool", TENON_BOOL, 8},
                                  {"f8_e4m3", TENON_FLOAT8_E4M3FN, 8},
                                  {"f8_e5m2", TENON_FLOAT8_E5M2, 8}};

// From one tiled matrix of a tensor to the next; none past 63 bits.
std::optional<int64_t> pitchOf(const Storage& storage, int64_t n, int64_t k) {
  const std::optional<int64_t> size = storage.sizeOf(n, k);
  if (!size || *size > INT64_MAX - kBufferAlignment) return std::nullopt;
  return (*size + kBufferAlignment - 1) / kBufferAlignment * kBufferAlignment;
}

// Axes are numbered as the tensor has them.
class Reader {
 public:
  Reader(const RequestForm& form, size_t index, const tenon_tensor& tensor)
      : form_(form), index_(index), rule_(form.rules[index]), tensor_(tensor) {}

  void read(bool isForLaunch, Argument& argument) const {
    const char* type = typeOf(tensor_, *rule_.parameter);
    if (type == nullptr || strcasecmp(type, form_.types[index_].c_str()) != 0) [[unlikely]]
      invalid("this plan's ", name(), " has the type ", form_.types[index_], ", not ", describeType(tensor_));
    if (tensor_.device.type != TENON_DEVICE_UNSTATED) checkDevice();
    uint64_t address = reinterpret_cast<uint64_t>(tensor_.data);
    const bool isEmpty = std::find(tensor_.shape, tensor_.shape + tensor_.ndim, 0) != tensor_.shape + tensor_.ndim;
    if (address == 0) {
      if (rule_.rank == 0 || (isForLaunch && !isEmpty)) invalid("the data of ", name(), " is null");
      address = (index_ + 1) << kPretendedSpanBits;
    }
    if (__builtin_add_overflow(address, tensor_.byte_offset, &address) || address > INT64_MAX)
      invalid("the data of ", name(), " plus its byte offset is no address");
    readAxes(isEmpty, argument);
    argument.value = rule_.rank == 0 ? readScalar(reinterpret_cast<const void*>(address)) : address;
  }

 private:
  const std::string& name() const { return rule_.parameter->name; }
  std::string spell(const char* what, int axis) const { return concat(what, "(", name(), ", ", axis, ")"); }

  [[noreturn]] void reject(std::string predicate, const std::string& variable, int64_t value) const {
    refuse(form_.op, {{{std::move(predicate), rule_.parameter->location}, {{variable, value}}}});
  }

  void checkDevice() const {
    const auto [type, id] = tensor_.device;
    const bool isOnHost = rule_.rank == 0 || form_.gpu < 0;
    if (type == kPinned || type == kManaged) return;
    if (isOnHost ? type == TENON_DEVICE_CPU : type == TENON_DEVICE_CUDA && id == form_.gpu) return;
    invalid(name(), " must be ", isOnHost ? "on the host" : concat("on GPU ", form_.gpu), ", but its device has type ",
            type, " and id ", id);
  }

  int64_t readScalar(const void* data) const {
    const std::optional<Element> element = findElement(form_.types[index_]);
    const bool isBool = form_.types[index_] == "bool";
    int64_t bits = 0;
    std::memcpy(&bits, data, element ? sizeOf(*element) : (isBool ? 1 : sizeof bits));
    if (isBool) return bits != 0 ? 1 : 0;
    return element && isSigned(*element) ? wrapTo(*element, bits) : bits;
  }

  void readAxes(bool isEmpty, Argument& argument) const {
    const int ndim = tensor_.ndim;
    const int omitted = ndim < rule_.rank ? omittedAxis(*rule_.parameter, ndim) : INT32_MAX;
    if (omitted < ndim) {
      argument.extents[omitted] = 1;
    } else if (ndim < rule_.rank) {
      reject(concat("ndim(", name(), ") >= ", rule_.rank), concat("ndim(", name(), ")"), ndim);
    }
    int64_t dense = 1;
    for (int axis = ndim; axis-- > 0;) {
      const int own = omitted < ndim && axis < omitted ? axis : axis - (ndim - rule_.rank);  // negative in a batch
      const int64_t extent = tensor_.shape[axis];
      if (extent < 0 || extent > kMaxExtent)
        reject(concat("range(", spell("extent", axis), ", 0, ", kMaxExtent, ")"), spell("extent", axis), extent);
      if (own < -kBatchAxes || rule_.rank == 0) {
        if (extent != 1) reject(spell("extent", axis) + " == 1", spell("extent", axis), extent);
        continue;
      }
      // As in DLPack, a stride that no step is taken along may be anything.
      const bool matters = extent > 1 && !isEmpty;
      const int64_t stride = tensor_.strides != nullptr && matters ? tensor_.strides[axis] : dense;
      const std::optional<int64_t> units = unitsOf(axis, stride);
      if (!units && matters) rejectStride(axis, stride);
      (own < 0 ? argument.batchExtents[kBatchAxes + own] : argument.extents[own]) = extent;
      (own < 0 ? argument.batchStrides[kBatchAxes + own] : argument.strides[own]) = units.value_or(0);
      // The dispatcher refuses a span that large.
      if (__builtin_mul_overflow(dense, axis + 1 == ndim ? wholeBlocks(extent) : extent, &dense)) dense = INT64_MAX;
    }
  }

  // A row that ends inside a block is for the op to refuse, which says more than its stride would.
  int64_t wholeBlocks(int64_t values) const {
    const int block = rule_.storage.blockValues;
    return block == 1 || rule_.storage.isTiled() ? values : (values + block - 1) / block * block;
  }

  // What the stride must be a multiple of, or equal to within a row or a tiled matrix.
  int64_t stepOf(int axis) const {
    const int last = tensor_.ndim - 1;
    if (axis == last) return 1;
    if (!rule_.storage.isTiled()) return rule_.storage.blockValues;
    return axis + 1 == last ? tensor_.shape[last] : tensor_.shape[last] * tensor_.shape[last - 1];
  }
  bool isFixed(int axis) const { return axis + (rule_.storage.isTiled() ? 2 : 1) >= tensor_.ndim; }

  std::optional<int64_t> unitsOf(int axis, int64_t stride) const {
    const Storage& storage = rule_.storage;
    const int64_t step = stepOf(axis);
    if (isFixed(axis)) return stride == step ? std::optional<int64_t>(0) : std::nullopt;
    if (stride < 0 || step == 0 || (step > 1 && stride % step != 0)) return std::nullopt;
    int64_t units = storage.blockUnits;
    if (storage.isTiled()) {
      const int64_t* matrix = tensor_.shape + tensor_.ndim - 2;
      units = pitchOf(storage, matrix[0], matrix[1]).value_or(0) / storage.unitBytes;
    }
    return __builtin_mul_overflow(step > 1 ? stride / step : stride, units, &units) ? INT64_MAX : units;
  }

  [[noreturn]] void rejectStride(int axis, int64_t stride) const {
    const std::string variable = spell("stride", axis);
    if (isFixed(axis)) reject(concat(variable, " == ", stepOf(axis)), variable, stride);
    reject(stride < 0 ? variable + " >= 0" : concat("multiple_of(", variable, ", ", stepOf(axis), ")"), variable,
           stride);
  }

  const RequestForm& form_;
  size_t index_;
  const OperandRule& rule_;
  const tenon_tensor& tensor_;
};

}  // namespace

TensorList::TensorList(const tenon_tensor* first, size_t count) : first_(first), count_(count) {
  if (count > kMaxParameters) invalid("a request has at most ", kMaxParameters, " tensors, not ", count);
  if (count > 0) checkReadable(required(first, "tensors"), "tenon_tensor");
  for (size_t i = 0; i < count; ++i) {
    const tenon_tensor& tensor = (*this)[i];
    if (tensor.size != first->size) invalid("tensor ", i, " has a size of ", tensor.size, ", not ", first->size);
    checkReadable(tensor, "tenon_tensor");
    if (tensor.ndim < 0 || tensor.ndim > kMaxAxes)
      invalid("tensor ", i, " has ", tensor.ndim, " axes; the limit is ", kMaxAxes);
    if (tensor.ndim > 0 && tensor.shape == nullptr) invalid("the shape of tensor ", i, " is null");
  }
}

const char* typeOf(const tenon_tensor& tensor) {
  const char* name = tensor.format;
  if (name == nullptr && tensor.dtype.lanes == 1) {
    for (const NamedDtype& each : kDtypes) {
      if (each.code == tensor.dtype.code && each.bits == tensor.dtype.bits) name = each.name;
    }
  }
  return name;
}

const char* typeOf(const tenon_tensor& tensor, const Parameter& parameter) {
  const char* name = typeOf(tensor);
  return parameter.type == "int" && name != nullptr && strcasecmp(name, "i64") == 0 ? "int" : name;
}

std::string describeType(const tenon_tensor& tensor) {
  if (const char* name = typeOf(tensor)) return name;
  constexpr std::array kKinds{"int", "uint", "float", "pointer", "bfloat", "complex", "bool"};  // DLPack's codes
  if (tensor.dtype.code < kKinds.size() && tensor.dtype.lanes == 1)
    return concat(kKinds[tensor.dtype.code], +tensor.dtype.bits);
  return concat("dtype(code ", +tensor.dtype.code, ", bits ", +tensor.dtype.bits, ", lanes ", tensor.dtype.lanes, ")");
}

uint64_t denseBytes(const tenon_tensor& tensor, const Storage& storage) {
  const std::span<const int64_t> shape(tensor.shape, tensor.ndim);
  const auto fail = [&](const auto&... reason) { invalid(describeType(tensor), "[", join(shape), "] ", reason...); };
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0 || extent > kMaxExtent; }))
    fail("has an extent outside 0 to ", kMaxExtent);
  const int64_t row = shape.empty() ? 1 : shape.back();
  if (row % storage.blockValues != 0) fail("has rows that are not whole blocks of ", storage.blockValues);
  if (storage.isTiled() && shape.size() < 2) fail("is tiled, so it needs two axes");
  if (std::ranges::count(shape, 0) > 0) return 0;
  const size_t outer = shape.size() - std::min<size_t>(shape.size(), storage.isTiled() ? 2 : 1);
  std::optional<int64_t> bytes = storage.isTiled() ? pitchOf(storage, shape[outer], row)
                                                   : row / storage.blockValues * storage.blockUnits * storage.unitBytes;
  for (const int64_t extent : shape.first(outer)) {
    if (bytes && __builtin_mul_overflow(*bytes, extent, &*bytes)) bytes.reset();
  }
  if (!bytes) fail("has a size that does not fit 63 bits");
  return *bytes;
}

void expectCount(const std::string& op, const std::vector<Parameter>& parameters, size_t count) {
  if (count > parameters.size() || (count < parameters.size() && !parameters[count].fallback)) [[unlikely]]
    invalid(op, " takes the tensors ", join(parameters, ", ", &Parameter::name), ", but the request has ", count);
}

void completeRequest(const Op& op, const RequestForm& form, Arguments& arguments) {
  const Signature& signature = op.interface();
  const auto isBatched = [&](const Parameter& each) { return op.batchingOf(each.name) == Batching::Full; };
  for (size_t index = arguments.size(); index < signature.parameters.size(); ++index) {
    const Parameter& parameter = signature.parameters[index];
    Argument& argument = arguments.emplace_back();
    argument.value = parameter.shape.empty() ? wordOf(parameter.fallback.value_or(0), form.types[index])
                                             : static_cast<int64_t>(index + 1) << kPretendedSpanBits;
    for (size_t axis = 1; axis < parameter.shape.size(); ++axis) {
      const Dimension& known = *std::ranges::find(signature.dimensions, parameter.shape[axis].text, &Dimension::name);
      argument.extents[axis] = arguments[known.parameter].extents[known.axis];
    }
    if (isBatched(parameter))
      argument.batchExtents =
          arguments[std::ranges::find_if(signature.parameters, isBatched) - signature.parameters.begin()].batchExtents;
  }
}

void readRequest(const RequestForm& form, const TensorList& tensors, bool isForLaunch, Arguments& arguments) {
  arguments.clear();
  for (size_t i = 0; i < tensors.size(); ++i) Reader(form, i, tensors[i]).read(isForLaunch, arguments.emplace_back());
}

}  // namespace tenon::api
