// Each launch is still checked and routed by the library. A recipe only spares the work of Python.
#include "python/native/caller.h"

#include <cstring>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <span>

namespace tenon::python {
namespace {

constexpr size_t kMostParameters = 32;
constexpr size_t kMostRecipes = 4096;
constexpr size_t kWorkspaceAlignment = 256;

}  // namespace

struct Caller::Recipe {
  // Of a parameter that is no given array.
  struct Operand {
    std::string type;
    std::vector<int64_t> shape;
    nb::object make;  // allocates an output, or gives the bits of a scalar; None for an int, an f32 or an empty view
  };

  explicit Recipe(nb::handle from)
      : owner(from.attr("context")),
        context(nb::cast<const BoundContext&>(owner).get()),
        gpu(nb::cast<int>(from.attr("gpu"))),
        stream(from.attr("stream")),
        allocate(from.attr("allocate")),
        exchange(nb::isinstance<nb::capsule>(stream) ? exchangeIn(stream) : nullptr) {
    for (const nb::handle each : from.attr("operands"))
      operands.push_back({nb::cast<std::string>(each[0]), nb::cast<std::vector<int64_t>>(each[1]), each[2]});
  }

  void* currentStream() const {
    void* current = nullptr;
    if (gpu < 0) return current;
    if (exchange == nullptr) return reinterpret_cast<void*>(nb::cast<uintptr_t>(stream()));
    if (exchange->currentStream(TENON_DEVICE_CUDA, gpu, &current) != 0) throw nb::python_error();
    return current;
  }

  nb::object owner;
  const Context& context;
  int gpu;
  nb::object stream;
  nb::object allocate;
  const DlExchange* exchange;
  std::vector<Operand> operands;
  std::optional<Plan> plan;
  uint64_t workspaceBytes = 0;  // the most that a call has needed: alignments and strides can change the route
};

class Caller::Call {
 public:
  explicit Call(Caller& caller) : caller_(caller), slots_(caller.slots_), borrowed_(slots_.size()) {
    key_.reserve(256);
  }

  // False if the arguments do not fit the signature. Python checks the keywords that this does not know.
  bool bind(const nb::tuple& args, const nb::dict& kwargs) {
    if (args.size() > caller_.positions_.size()) return false;
    for (size_t i = 0; const nb::handle value : args) values_[caller_.positions_[i++]] = value;
    for (const auto [name, value] : kwargs) {
      if (!bindKeyword(name, value)) return false;
    }
    for (const size_t i : caller_.positions_) {
      if (!values_[i].is_valid()) values_[i] = slots_[i].fallback;
      if (!values_[i].is_valid()) return false;
    }
    return true;
  }

  // False if an array must first go through Python.
  bool readArrays() {
    for (size_t i = 0; i < slots_.size(); ++i) {
      const Role role = slots_[i].role;
      if (role == Role::ShapingScalar) appendBytes(key_, integerOf(values_[i]));
      if (role >= Role::Scalar) continue;
      key_ += isGiven(i) ? '+' : '-';
      if (!isGiven(i)) continue;
      if (!borrowed_[i].read(values_[i], role != Role::Input, tensors_[i])) return false;
      borrowed_[i].describe(tensors_[i], key_);
    }
    return true;
  }

  const std::string& key() const { return key_; }

  nb::object run(Recipe& recipe) {
    std::vector<nb::object> made;
    for (size_t i = 0; i < slots_.size(); ++i) {
      const Recipe::Operand& operand = recipe.operands[i];
      if (slots_[i].role >= Role::Scalar) {
        readScalar(i, operand);
      } else if (isGiven(i)) {
        if (slots_[i].role != Role::Input) borrowed_[i].noteWrite();
      } else if (slots_[i].role == Role::Output) {
        values_[i] = made.emplace_back(operand.make());
        if (!borrowed_[i].read(values_[i], true, tensors_[i])) throw nb::type_error("a new output is no plain array");
      } else {
        tensors_[i] = tensor(nullptr, operand.type.c_str(), operand.shape);
      }
    }
    launch(recipe);
    if (caller_.outputs_.size() == 1) return nb::borrow(values_[caller_.outputs_.front()]);
    if (caller_.outputs_.empty()) return nb::none();
    nb::list results;
    for (const size_t i : caller_.outputs_) results.append(values_[i]);
    return nb::tuple(results);
  }

 private:
  bool isGiven(size_t i) const { return values_[i].is_valid() && !values_[i].is_none(); }

  static int64_t integerOf(nb::handle value) {
    const int64_t result = PyLong_AsLongLong(value.ptr());
    if (result == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
    return result;
  }

  bool bindKeyword(nb::handle name, nb::handle value) {
    const std::vector<size_t>& outputs = caller_.outputs_;
    if (PyUnicode_CompareWithASCIIString(name.ptr(), "out") == 0) {
      if (value.is_none()) return true;
      const bool isList = nb::isinstance<nb::tuple>(value) || nb::isinstance<nb::list>(value);
      if (isList) outs_ = nb::tuple(value);
      if ((isList ? nb::len(outs_) : 1) != outputs.size()) return false;
      for (size_t i = 0; i < outputs.size(); ++i)
        values_[outputs[i]] = isList ? PyTuple_GetItem(outs_.ptr(), static_cast<Py_ssize_t>(i)) : value;
    } else if (const nb::handle index = PyDict_GetItem(caller_.indices_.ptr(), name.ptr()); index.is_valid()) {
      if (std::exchange(values_[nb::cast<size_t>(index)], value).is_valid()) return false;
    } else if (PyUnicode_CompareWithASCIIString(name.ptr(), "dependent") == 0) {
      isDependent_ = nb::cast<bool>(nb::bool_(value));
    } else {
      for (const nb::handle each : {name, value}) (key_ += nb::repr(each).c_str()) += '\0';
    }
    return true;
  }

  void readScalar(size_t i, const Recipe::Operand& operand) {
    tensors_[i] = scalar(&scalars_[i], operand.type.c_str());
    if (operand.type != "f32") {
      scalars_[i] = operand.make.is_none() ? integerOf(values_[i]) : integerOf(operand.make(values_[i]));
      return;
    }
    const auto value = static_cast<float>(PyFloat_AsDouble(values_[i].ptr()));
    if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
    std::memcpy(&scalars_[i], &value, sizeof value);
  }

  void launchWithWorkspace(const Recipe& recipe, const Plan& plan) {
    auto options = sized<tenon_launch_options>();
    options.flags = isDependent_ ? TENON_LAUNCH_DEPENDENT : 0;
    options.stream = recipe.currentStream();
    options.workspace_bytes = recipe.workspaceBytes;
    Borrowed workspace;
    if (tenon_tensor room; options.workspace_bytes > 0) {
      if (!workspace.read(recipe.allocate(options.workspace_bytes + kWorkspaceAlignment - 1), true, room))
        throw nb::type_error("a new workspace is no plain array");
      const uintptr_t start = reinterpret_cast<uintptr_t>(room.data) + room.byte_offset;
      options.workspace = reinterpret_cast<void*>((start + kWorkspaceAlignment - 1) & -kWorkspaceAlignment);
    }
    const nb::gil_scoped_release release;
    plan.launch(request(), options);
  }

  void launch(Recipe& recipe) {
    const char* op = caller_.op_.c_str();
    if (!recipe.plan) {
      std::optional<Plan> plan;
      {
        const nb::gil_scoped_release release;
        plan = recipe.context.plan(op, request());
      }
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      recipe.workspaceBytes = std::max(recipe.workspaceBytes, plan->workspaceBytes());
      if (!recipe.plan) recipe.plan = std::move(plan);
    }
    const uint64_t offered = recipe.workspaceBytes;
    try {
      launchWithWorkspace(recipe, *recipe.plan);
    } catch (const Exception& error) {
      if (error.status() != TENON_INVALID_ARGUMENT) throw;
      const uint64_t needed = recipe.context.route(op, request()).workspace_bytes;
      if (needed <= offered) throw;
      recipe.workspaceBytes = std::max(recipe.workspaceBytes, needed);
      launchWithWorkspace(recipe, *recipe.plan);
    }
  }

  std::span<const tenon_tensor> request() const { return {tensors_.data(), slots_.size()}; }

  Caller& caller_;
  const std::vector<Slot>& slots_;
  std::string key_;
  nb::object outs_;
  bool isDependent_ = false;
  std::array<nb::handle, kMostParameters> values_;
  std::vector<Borrowed> borrowed_;
  std::array<tenon_tensor, kMostParameters> tensors_;
  std::array<int64_t, kMostParameters> scalars_;
};

Caller::Caller(std::string op, const nb::list& parameters) : op_(std::move(op)) {
  if (parameters.size() > kMostParameters) throw nb::value_error("an op has at most 32 parameters");
  for (const nb::handle each : parameters) {
    const auto role = static_cast<Role>(nb::cast<int>(each.attr("role")));
    (role == Role::Output ? outputs_ : positions_).push_back(slots_.size());
    if (role != Role::Output) indices_[each.attr("keyword")] = slots_.size();
    slots_.push_back(
        {role, nb::cast<bool>(each.attr("is_optional")) ? nb::object(each.attr("default")) : nb::object()});
  }
}

nb::object Caller::call(nb::handle prepare, const nb::tuple& args, const nb::dict& kwargs) {
  Call call(*this);
  if (!call.bind(args, kwargs)) {
    prepare(args, kwargs);
    throw nb::type_error("these arguments do not fit the op");
  }
  if (!call.readArrays()) return nb::not_implemented();
  const auto known = recipes_.find(call.key());
  const std::shared_ptr<Recipe> recipe = known != recipes_.end() ? known->second : nullptr;
  if (recipe) return call.run(*recipe);
  const auto made = std::make_shared<Recipe>(prepare(args, kwargs));
  if (recipes_.size() >= kMostRecipes) recipes_.clear();
  recipes_[call.key()] = made;
  return call.run(*made);
}

}  // namespace tenon::python
