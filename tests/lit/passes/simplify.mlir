// RUN: tenon-opt %s --tenon-simplify --split-input-file | FileCheck %s

// An f32 product is fused into its only use. A narrow one keeps both roundings.
// CHECK-LABEL: @contracts
// CHECK: math.fma %arg0, %arg0, %arg1 : f32
// CHECK: arith.mulf {{.*}} : f16
// CHECK: arith.addf {{.*}} : f16
func.func @contracts(%a: f32, %b: f32, %h: f16) -> (f32, f16) {
  %0 = arith.mulf %a, %a : f32
  %1 = arith.addf %b, %0 : f32
  %2 = arith.mulf %h, %h : f16
  %3 = arith.addf %2, %h : f16
  return %1, %3 : f32, f16
}

// -----

// A side that cannot fault becomes a select. A load stays behind its guard, and stays though nothing uses it.
// CHECK-LABEL: @speculates
// CHECK-NEXT: arith.negf
// CHECK-NEXT: arith.select
// CHECK: scf.if %arg1
// CHECK-NEXT: tenon.load
func.func @speculates(%p: i1, %q: i1, %a: f32, %row: !tenon.view<f32, 1>, %k: i32) -> f32 {
  %0 = scf.if %p -> f32 {
    %negated = arith.negf %a : f32
    scf.yield %negated : f32
  } else {
    scf.yield %a : f32
  }
  scf.if %q {
    %unused = tenon.load %row[%k] : !tenon.view<f32, 1>, i32 -> f32
  }
  return %0 : f32
}
