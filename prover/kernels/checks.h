// The proofs of one instance, in the order in which they build on each other. Each adds its findings to the finder.
#pragma once

#include "prover/kernels/counterexample.h"

namespace tenon::prover {

// Takes over the contract that `prepare` gave, and assumes the entry's own part of it; false if nothing meets that.
bool assumeContract(KernelModel& model, const KernelContract& contract);
// The launch limits, and the motifs' predicates on shapes.
void checkRequest(KernelModel& model, CounterexampleFinder& finder);
// What each op needs by itself: bounds, alignment, arithmetic, the motifs' other predicates. Gives the condition that
// none of those fails, for later proofs to assume.
Term checkOps(KernelModel& model, CounterexampleFinder& finder);
bool checkConvergence(KernelModel& model, CounterexampleFinder& finder, Term isSafe);
bool checkRaces(KernelModel& model, CounterexampleFinder& finder, Term isSafe);
// That each element of an input is read before an output that may have its memory writes there.
bool checkInPlace(KernelModel& model, CounterexampleFinder& finder, Term isSafe);
// That shared and `out` memory is written before it is read, and every `out` element at all.
void checkCoverage(KernelModel& model, CounterexampleFinder& finder, Term isSafe);

// Symbols for one element of an array or an operand.
std::vector<Term> makeCell(Logic& logic, mlir::Operation* root);
// That the access covers the cell.
Term covers(Logic& logic, const Touch& access, const std::function<Term(Term)>& as, std::span<const Term> cell);
// `tile[3, 0]`
std::string describeCell(mlir::Operation* root, std::span<const Term> cell, const Reading& read);

// Whether an input decides which element some access touches.
bool followsInputs(Logic& logic, std::span<const Touch> accesses);

}  // namespace tenon::prover
