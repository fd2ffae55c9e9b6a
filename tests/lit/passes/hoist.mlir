// RUN: tenon-opt %s --tenon-hoist | FileCheck %s

// Invariant integer arithmetic leaves the loop, unless it can fault. Floats stay.
// CHECK-LABEL: @hoists
// CHECK-NEXT: arith.muli %arg0, %arg0
// CHECK-NEXT: scf.for
// CHECK-NEXT: scf.if
// CHECK-NEXT: arith.divui
// CHECK-NEXT: arith.addi
// CHECK-NEXT: arith.negf
func.func @hoists(%n: i32, %p: i1, %a: f32, %row: !tenon.view<f32, 1>) {
  scf.for %i = %n to %n step %n : i32 {
    scf.if %p {
      %square = arith.muli %n, %n : i32
      %quotient = arith.divui %square, %n : i32
      %k = arith.addi %quotient, %i : i32
      %value = arith.negf %a : f32
      tenon.store %value, %row[%k] : f32, !tenon.view<f32, 1>, i32
    }
  }
  return
}
