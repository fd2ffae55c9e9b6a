// From the caller's tensors to the dispatcher's request. What a request cannot express is refused.
#pragma once

#include <llvm/ADT/SmallVector.h>

#include "api/structs.h"
#include "dispatcher/frame.h"
#include "dispatcher/op.h"

namespace tenon::api {

inline constexpr int kMaxAxes = 32;

// The caller's array, whose items are as far apart as their `size` says. Each is checked to be well-formed.
class TensorList {
 public:
  TensorList(const tenon_tensor* first, size_t count);

  size_t size() const { return count_; }
  const tenon_tensor& operator[](size_t index) const {
    return *reinterpret_cast<const tenon_tensor*>(reinterpret_cast<const char*>(first_) + index * first_->size);
  }

 private:
  const tenon_tensor* first_;
  size_t count_;
};

// As the language spells it, but in any case. Null for a dtype without a name.
const char* typeOf(const tenon_tensor& tensor);
// As that parameter spells it: an `int` comes as an i64.
const char* typeOf(const tenon_tensor& tensor, const Parameter& parameter);
// Also for such a dtype.
std::string describeType(const tenon_tensor& tensor);

uint64_t denseBytes(const tenon_tensor& tensor, const Storage& storage);

// What the requests of one op with one set of types share.
struct RequestForm {
  std::string op;
  std::span<const OperandRule> rules;
  std::vector<std::string> types;
  int gpu;  // negative for the simulator
};

using Arguments = llvm::SmallVector<Argument, kMaxParameters>;

// Unless it is for a launch, a view without data gets an aligned address of its own. Allocates only to throw.
void readRequest(const RequestForm& form, const TensorList& tensors, bool isForLaunch, Arguments& arguments);
// Appends what stands for the parameters that a request leaves out.
void completeRequest(const Op& op, const RequestForm& form, Arguments& arguments);
void expectCount(const std::string& op, const std::vector<Parameter>& parameters, size_t count);

}  // namespace tenon::api
