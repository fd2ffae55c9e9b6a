// Whatever may read files or take a lock runs without the GIL.
#include "python/native/context.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace tenon::python {
namespace {

constexpr size_t kMostWarnings = 64;

template <class Work>
decltype(auto) unlocked(Work work) {
  const nb::gil_scoped_release release;
  return work();
}

// Sources and paths may hold any bytes.
nb::object textOf(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

nb::tuple tupleOf(const char* const* texts) {
  nb::list list;
  for (; *texts != nullptr; ++texts) list.append(*texts);
  return nb::tuple(list);
}

// The handler's exception stays set, for `raise` to leave alone.
int32_t hasSignal(void*) {
  const nb::gil_scoped_acquire acquire;
  return PyErr_CheckSignals();
}

}  // namespace

void BoundContext::log(void* self, int32_t level, const char* message) {
  auto& context = *static_cast<BoundContext*>(self);
  const std::scoped_lock lock(context.mutex_);
  if (level == TENON_LOG_WARNING && context.warnings_.size() < kMostWarnings) context.warnings_.emplace_back(message);
}

tenon_context_options BoundContext::optionsFor(int gpu, bool isBatchInvariant) {
  auto options = sized<tenon_context_options>();
  options.flags = (gpu < 0 ? TENON_SIMULATE : 0) | (isBatchInvariant ? TENON_BATCH_INVARIANT : 0);
  options.gpu = std::max(gpu, 0);
  options.log = log;
  options.log_data = this;
  return options;
}

BoundContext::BoundContext(int gpu, bool isBatchInvariant)
    : context_(unlocked([&] { return Context(optionsFor(gpu, isBatchInvariant)); })) {
  detail::call(tenon_set_interrupt, context_.get(), hasSignal, nullptr);
}

nb::list BoundContext::load(const std::string& path) {
  unlocked([&] { context_.load(path.c_str()); });
  const std::scoped_lock lock(mutex_);
  nb::list warnings;
  for (const std::string& warning : std::exchange(warnings_, {})) warnings.append(textOf(warning));
  return warnings;
}

void BoundContext::copyLoads(const BoundContext& source) {
  unlocked([&] { context_.copyLoads(source.context_); });
}

nb::list BoundContext::ops() const {
  nb::list names;
  for (const std::string_view name : unlocked([&] { return context_.ops(); })) names.append(textOf(name));
  return names;
}

nb::dict BoundContext::describe(const std::string& op) const {
  const tenon_signature& signature = *unlocked([&] { return &context_.signature(op.c_str()); });
  nb::list parameters;
  for (size_t i = 0; i < signature.count; ++i) {
    const tenon_parameter& each = *signature.parameters[i];
    parameters.append(nb::make_tuple(each.name, each.type, tupleOf(each.types), tupleOf(each.extents), each.flags,
                                     each.default_value));
  }
  nb::dict result;
  result["parameters"] = parameters;
  result["file"] = nb::bytes(signature.file);
  result["doc"] = textOf(signature.doc);
  return result;
}

nb::tuple BoundContext::inferShape(const std::string& op, const nb::list& operands, size_t index) const {
  std::vector<std::string> types(operands.size());
  std::vector<std::vector<int64_t>> shapes(operands.size());
  std::vector<int64_t> integers(operands.size());
  std::vector<tenon_tensor> tensors;
  for (size_t i = 0; i < operands.size(); ++i) {
    types[i] = nb::cast<std::string>(operands[i][0]);
    if (!nb::try_cast(operands[i][1], integers[i])) shapes[i] = nb::cast<std::vector<int64_t>>(operands[i][1]);
    tensors.push_back(tensor(&integers[i], types[i].c_str(), shapes[i]));
  }
  return nb::tuple(nb::cast(unlocked([&] { return context_.inferShape(op.c_str(), tensors, index); })));
}

uint64_t BoundContext::bytesOf(const std::string& type, const std::vector<int64_t>& shape) const {
  return unlocked([&] { return context_.bytesOf(tensor(nullptr, type.c_str(), shape)); });
}

void raise(const Exception& error) {
  if (error.status() == TENON_INTERRUPTED && PyErr_Occurred() != nullptr) return;
  nb::list failures;
  for (const tenon_failure* each = error.failures(); each != nullptr; each = each->next) {
    nb::dict values;
    for (const tenon_value* value = each->values; value != nullptr; value = value->next)
      values[value->name] = value->type != nullptr ? textOf(value->type) : nb::cast(value->integer);
    failures.append(
        nb::make_tuple(textOf(each->predicate), values, each->owner, textOf(each->file), each->line, each->column));
  }
  const nb::object raised =
      nb::module_::import_("tenon.errors").attr("error_for")(error.status(), textOf(error.what()), failures);
  PyErr_SetObject(raised.type().ptr(), raised.ptr());
}

}  // namespace tenon::python
