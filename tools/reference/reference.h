// Checks an op's outputs by the reference in its declaration.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "runtime/loaded_op.h"
#include "tools/reference/comparison.h"
#include "tools/reference/routine.h"

namespace tenon {

// An op's inputs and the outputs to be judged, under the op's names for them. A scalar has no axes.
using NamedTensors = std::map<std::string, HostTensor>;
// The name of an operand that is read and written, as it was before the op.
inline std::string nameBefore(const std::string& operand) { return operand + ".before"; }

// Any thread may use it.
class Reference {
 public:
  // Null if the op has none. A user's routes for a built-in op have that op's. Both must outlive the result.
  static std::unique_ptr<Reference> find(Sources& sources, const LoadedOp& loaded);

  const OpDeclaration& declaration() const { return declaration_; }

  // Gives the comparison of the output that fares worst. Leading axes beyond an operand's own are a batch. Throws at a
  // fault of the reference itself.
  Comparison check(const NamedTensors& operands) const;
  // The output that the op's `choose` writes. Operands that it does not read need only their formats and shapes.
  HostTensor choose(const NamedTensors& operands, const std::string& output) const;

  // `program` must outlive it, unless `own` has it.
  Reference(const Program& program, const ast::Op& op, std::unique_ptr<LoadedOp> own = {});

 private:
  const reference::Routine& routineFor(const NamedTensors& operands, ReferencePart part) const;

  std::unique_ptr<LoadedOp> own_;
  const Program& program_;
  const ast::Op& op_;
  OpDeclaration declaration_;
  const Signature& signature_ = declaration_.signature;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<TypeNames, ReferencePart>, reference::Routine> routines_;
};

// It lasts as long as the process. Throws if the op has none.
const Reference& builtinReference(const std::string& op);

}  // namespace tenon
