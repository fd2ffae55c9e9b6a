// RUN: tenon-opt %s --tenon-lay-out --split-input-file --verify-diagnostics | FileCheck %s --implicit-check-not launch

// Each array's size is rounded up to 16 bytes.
// CHECK-LABEL: @two_warps
// CHECK-SAME: shared_bytes = 48 {{.*}}threads = 64
// CHECK: tenon.shared "a"{{.*}}offset = 0
// CHECK: tenon.shared "b"{{.*}}offset = 16
// CHECK: tenon.barrier
func.func @two_warps() -> (!tenon.view<f16, 1>, !tenon.view<f32, 1>) {
  %5 = arith.constant 5 : i32
  %64 = arith.constant 64 : i32
  tenon.launch grid(%5, %5, %5) block(%64) : i32, i32, i32, i32
  %a = tenon.shared "a" [%5] : i32 -> !tenon.view<f16, 1>
  %b = tenon.shared "b" [%5] : i32 -> !tenon.view<f32, 1>
  tenon.barrier
  return %a, %b : !tenon.view<f16, 1>, !tenon.view<f32, 1>
}

// -----

// CHECK-LABEL: @one_warp
// CHECK-NEXT: tenon.warp_barrier
func.func @one_warp() {
  %32 = arith.constant 32 : i32
  tenon.launch grid(%32, %32, %32) block(%32) : i32, i32, i32, i32
  tenon.barrier
  return
}

// -----

func.func @unbound() {
  %n = tenon.argument "N" : i32
  // expected-error @+1 {{this size is no constant}}
  tenon.launch grid(%n, %n, %n) block(%n) : i32, i32, i32, i32
  return
}
