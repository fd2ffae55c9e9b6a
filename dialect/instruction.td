// What an instruction declares. The prover, the passes, the simulator's checks and the emitter know it by this alone.
#ifndef TENON_INSTRUCTION
#define TENON_INSTRUCTION

include "mlir/IR/OpBase.td"

def InstructionInterface : OpInterface<"Instruction"> {
  let cppNamespace = "::tenon::ir";
  let description = "An op that touches memory, or that threads run together.";
  let methods = [
    InterfaceMethod<"The threads that must reach it together, in the same round of each loop.",
                    "::tenon::ir::Scope", "getScope">,
    InterfaceMethod<"What is known of its result.", "::tenon::ir::Sharing", "getSharing">,
    InterfaceMethod<"Whether the accesses of its scope before it happen before those after it.",
                    "bool", "ordersMemory">,
    InterfaceMethod<"A predicate on `arch` that holds where the instruction exists; empty if it does everywhere.",
                    "::llvm::StringRef", "getArchitectures">,
    InterfaceMethod<"All that it reads and writes.", "::tenon::ir::ViewAccesses", "getViewAccesses">,
  ];
}

#endif
