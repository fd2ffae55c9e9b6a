// RUN: tenon-opt %s --tenon-bind=values=K=92,arch=90 | FileCheck %s
// RUN: %exits 1 tenon-opt %s --tenon-bind=values=K=many | FileCheck %s --check-prefix BAD
// RUN: %exits 1 tenon-opt %s --tenon-bind=values=K=90 --tenon-lower-ints | FileCheck %s --check-prefix BROKEN
// BAD: expected NAME=NUMBER, found 'K=many'
// BROKEN: error: reader requires multiple_of(K, 4)

// Only the named arguments become constants.
func.func @kernel() {
  // CHECK: arith.constant 92 : index
  %K = tenon.argument "K" : index
  // CHECK-NEXT: tenon.argument "T"
  %T = tenon.argument "T" : index
  // CHECK-NEXT: arith.constant 90 : index
  %arch = tenon.argument "arch" : index
  tenon.require "contract-mismatch" of "reader" <"multiple_of(K, 4)", ["K"]> (%K : index)
  return
}
