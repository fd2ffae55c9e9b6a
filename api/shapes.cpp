// Reads each dimension from the first extent that is just its name.
#include "api/shapes.h"

#include "dispatcher/extents.h"
#include "dispatcher/optional_axis.h"

namespace tenon::api {
namespace {

class Known {
 public:
  explicit Known(const Op& op) : op_(op) {}

  void read(const Parameter& parameter, const tenon_tensor& tensor) {
    if (parameter.type == "int" && parameter.shape.empty() && tensor.data != nullptr && describeType(tensor) == "i64")
      std::memcpy(&values[parameter.name], static_cast<const char*>(tensor.data) + tensor.byte_offset, sizeof(int64_t));
    if (parameter.shape.empty() || tensor.ndim == 0) return;
    std::vector<int64_t> shape(tensor.shape, tensor.shape + tensor.ndim);
    if (const int axis = omittedAxis(parameter, tensor.ndim); axis < tensor.ndim) shape.insert(shape.begin() + axis, 1);
    const int64_t leading = std::ssize(shape) - std::ssize(parameter.shape);
    if (leading < 0) invalid(parameter.name, " has ", tensor.ndim, " axes, and needs ", parameter.shape.size());
    if (op_.batchingOf(parameter.name) == Batching::Full && leading > std::ssize(batch))
      batch.assign(shape.begin(), shape.begin() + leading);
    for (size_t axis = 0; axis < parameter.shape.size(); ++axis) {
      const Expr& written = parameter.shape[axis];
      const int64_t extent = shape[leading + axis];
      if (extent < 0 || !written.isName() || !op_.interface().hasDimension(written.text)) continue;
      if (const int64_t first = values.try_emplace(written.text, extent).first->second; first != extent)
        invalid(written.text, " is ", first, ", but ", parameter.name, " has ", extent, " in its place");
    }
  }

  void readAbsent(const Parameter& parameter) {
    if (parameter.type == "int" || !parameter.shape.empty())
      values.try_emplace(parameter.shape.empty() ? parameter.name : parameter.shape.front().text,
                         static_cast<int64_t>(parameter.fallback.value_or(0)));
  }

  Values values;
  std::vector<int64_t> batch;

 private:
  const Op& op_;
};

}  // namespace

std::vector<int64_t> inferShape(const ServedOp& served, const TensorList& tensors, size_t index) {
  const Op& op = served.op();
  const std::vector<Parameter>& parameters = op.interface().parameters;
  expectCount(op.name(), parameters, tensors.size());
  if (index >= tensors.size()) invalid("the request has ", tensors.size(), " tensors, and none of index ", index);
  Known known(op);
  for (size_t i = 0; i < tensors.size(); ++i) known.read(parameters[i], tensors[i]);
  for (const Parameter& absent : std::span(parameters).subspan(tensors.size())) known.readAbsent(absent);

  const Parameter& wanted = parameters[index];
  std::vector<int64_t> shape = op.batchingOf(wanted.name) == Batching::Full ? known.batch : std::vector<int64_t>();
  if (shape.size() > kBatchAxes) invalid("a request has at most ", kBatchAxes, " batch axes, not ", shape.size());
  blaming(TENON_BAD_SOURCE, served.sources(), [&] {
    const Extents extents(op, op.completeTypes(served.typesOf(tensors)), known.values, served.environment().device());
    for (const Expr& written : wanted.shape) {
      const std::optional<int64_t> extent = extents.evaluate(written);
      if (!extent || *extent < 0)
        invalid("the tensors do not tell ", print(written), ", an extent of ", wanted.name,
                "; give it in the shape of an output");
      shape.push_back(*extent);
    }
  });
  return shape;
}

}  // namespace tenon::api
