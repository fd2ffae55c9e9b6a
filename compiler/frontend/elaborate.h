// The front end's entry: checks the types of one instance of a kernel, and builds its IR.
#pragma once

#include <memory>

#include "compiler/frontend/program.h"

namespace mlir {
class MLIRContext;
class ModuleOp;
template <class>
class OwningOpRef;
}  // namespace mlir

namespace tenon {

// How large an instance may be once its loops are unrolled and its motifs inlined.
inline constexpr int64_t kMaxOps = 200'000;

// A module with the kernel as its public function, and the instances of motifs that it calls. Throws at a type error.
mlir::OwningOpRef<mlir::ModuleOp> elaborate(mlir::MLIRContext& context, const Program& program,
                                            const Instance& instance, bool withBody = true);

// The whole check, or only the call after `choose`.
enum class ReferencePart : uint8_t { Check, Choice };
// Likewise for an op, whose function stands where a kernel would.
mlir::OwningOpRef<mlir::ModuleOp> elaborate(mlir::MLIRContext& context, const Program& program, const ast::Op& op,
                                            const TypeNames& types, ReferencePart part);

// Checks every instance of a motif by itself. One that takes a constant or a motif is checked only through its callers.
void checkMotif(mlir::MLIRContext& context, const Program& program, const std::string& name);
// Checks a constant or a struct, by its name with its codec's in front.
void checkConstant(mlir::MLIRContext& context, const Program& program, const std::string& name,
                   const Location& location);

// What names mean in a predicate about `instance`. The context and the program must outlive the result.
PredicateScope scopeOf(mlir::MLIRContext& context, const Program& program, const Instance& instance);

}  // namespace tenon
