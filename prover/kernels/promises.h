// `distinct` and `sorted`. They join only the questions about races, and only those about memory that they index.
#pragma once

#include "prover/kernels/kernel_model.h"

namespace tenon::prover {

// Whether an input with a promise decides which element of the array or operand some access touches. A caller who
// breaks the promise can make threads race there, so each load from it is an arbitrary value of its own.
bool restsOnPromise(KernelModel& model, mlir::Operation* root);

// What the promises say of the inputs that the term reads.
Term promisesHold(KernelModel& model, Term term);

}  // namespace tenon::prover
