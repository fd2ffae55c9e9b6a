// The GIL guards the tables here. What they hold is never released, as Python may have ended by then.
#include "python/native/arrays.h"

#include <deque>

namespace tenon::python {
namespace {

constexpr auto kUnsigned = static_cast<uint8_t>(nb::dlpack::dtype_code::UInt);

struct Names {
  nb::handle arrays = nb::module_::import_("tenon.arrays").release();
  nb::handle tensorType = nb::object(arrays.attr("Tensor")).release();
  nb::handle data = PyUnicode_InternFromString("data");
  nb::handle format = PyUnicode_InternFromString("format");
  nb::handle shape = PyUnicode_InternFromString("shape");
  nb::handle isNegated = PyUnicode_InternFromString("is_neg");
  nb::handle requiresGrad = PyUnicode_InternFromString("requires_grad");
};

// An import may release the GIL, so this cannot wait on a static's guard.
const Names& names() {
  static const Names* known = nullptr;
  if (known == nullptr) known = new Names;
  return *known;
}

const ArrayKind& kindOf(nb::handle type) {
  static std::deque<ArrayKind> kinds;
  for (const ArrayKind& kind : kinds) {
    if (kind.type.is(type)) return kind;
  }
  const nb::handle found = names().arrays.attr("classify")(type).release();
  ArrayKind kind{type.inc_ref(), !found.is_none()};
  if (kind.isDirect && nb::len(found) > 0) kind = {type, true, exchangeIn(found[0]), found[1], found[2]};
  return kinds.emplace_back(kind);
}

// None, as -1, unless its values lie side by side.
int64_t denseBytes(const tenon_tensor& tensor) {
  int64_t count = 1;
  for (int axis = tensor.ndim; axis-- > 0; count *= tensor.shape[axis]) {
    if (tensor.shape[axis] == 0) return 0;
    if (tensor.strides != nullptr && tensor.shape[axis] > 1 && tensor.strides[axis] != count) return -1;
  }
  return count * tensor.dtype.bits / 8;
}

}  // namespace

const DlExchange* exchangeIn(nb::handle capsule) {
  const auto* exchange = static_cast<const DlExchange*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  if (exchange == nullptr) throw nb::python_error();
  while (exchange != nullptr && exchange->major != 1) exchange = exchange->older;
  if (exchange == nullptr || exchange->borrow == nullptr) throw nb::type_error("this framework has no DLPack 1");
  return exchange;
}

bool Borrowed::readArray(bool isWritten, tenon_tensor& tensor) {
  kind_ = &kindOf(array_.type());
  if (!kind_->isDirect) return false;
  DlTensor lent{};
  if (kind_->exchange != nullptr) {
    if (nb::getattr(array_, names().requiresGrad).is(Py_True) && kind_->tracksGradients().is(Py_True)) return false;
    if (kind_->exchange->borrow(array_.ptr(), &lent) != 0) {
      PyErr_Clear();
      return false;
    }
    // DLPack cannot tell that PyTorch reads a view with the other sign.
    if (lent.dtype.code != kUnsigned && array_.attr(names().isNegated)().is(Py_True)) return false;
  } else {
    if (!nb::try_cast(array_, imported_, /*convert=*/false)) return false;
    if (nb::ndarray<> writable; isWritten && !nb::try_cast(array_, writable, /*convert=*/false))
      throw nb::value_error("an array that the op writes is read-only");
    const nb::dlpack::dtype dtype = imported_.dtype();
    lent = {const_cast<void*>(imported_.data()),
            {imported_.device_type(), imported_.device_id()},
            static_cast<int32_t>(imported_.ndim()),
            {dtype.code, dtype.bits, dtype.lanes},
            imported_.shape_ptr(),
            imported_.stride_ptr(),
            0};
  }
  tensor = {sizeof tensor, lent.data,    lent.device,     lent.ndim, lent.dtype,
            lent.shape,    lent.strides, lent.byteOffset, nullptr};
  return true;
}

bool Borrowed::read(nb::handle value, bool isWritten, tenon_tensor& tensor) {
  const bool hasFormat = value.type().is(names().tensorType);
  array_ = hasFormat ? nb::getattr(value, names().data) : nb::borrow(value);
  if (!readArray(isWritten, tensor)) return false;
  if (!hasFormat) return true;

  bytes_ = denseBytes(tensor);
  if (bytes_ < 0) throw nb::value_error("the bytes of a tenon.Tensor must be contiguous");
  format_ = nb::getattr(value, names().format);
  tensor.format = nb::cast<const char*>(format_);
  const auto shape = nb::cast<nb::tuple>(nb::getattr(value, names().shape));
  if (shape.size() > shape_.size()) throw nb::value_error("a tenon.Tensor has too many axes");
  tensor.ndim = 0;
  for (const nb::handle extent : shape) shape_[tensor.ndim++] = nb::cast<int64_t>(extent);
  tensor.shape = shape_.data();
  tensor.strides = nullptr;
  return true;
}

void Borrowed::describe(const tenon_tensor& tensor, std::string& key) const {
  appendBytes(key, reinterpret_cast<uintptr_t>(kind_->type.ptr()));
  appendBytes(key, std::array<int64_t, 3>{int64_t{tensor.device.type} << 32 | tensor.device.id, bytes_,
                                          tensor.ndim << 16 | tensor.dtype.code << 8 | tensor.dtype.bits});
  key.append(reinterpret_cast<const char*>(tensor.shape), tensor.ndim * sizeof(int64_t));
  if (tensor.format != nullptr) key += tensor.format;
  key += '\0';
}

void Borrowed::noteWrite() const {
  if (kind_->noteWrite.is_valid()) kind_->noteWrite(nb::make_tuple(array_));
}

}  // namespace tenon::python
