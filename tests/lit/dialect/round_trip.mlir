// Every op prints as it parses, in its own form and in the generic one.
// RUN: tenon-opt %s | tenon-opt --mlir-print-op-generic | tenon-opt | FileCheck %s

func.func @contracts() {
  // CHECK: %[[K:.*]] = tenon.argument "K" : index
  %K = tenon.argument "K" : index
  // CHECK: tenon.require "contract-mismatch" of "reader" <"multiple_of(K, 4)", ["K"], "(K % 4) == 0"> (%[[K]] : index)
  tenon.require "contract-mismatch" of "reader" <"multiple_of(K, 4)", ["K"]> (%K : index)
  // CHECK: tenon.require "overflow" <"too large", ["a"], "fits(a * a)">
  tenon.require "overflow" <"too large", ["a"], "fits(a * a)"> (%K : index)
  // CHECK: tenon.require "assertion" <"K > W.LEAST + A", ["K"], "1 < K", {"A" = 3, "W.LEAST" = -2}>
  tenon.require "assertion" <"K > W.LEAST + A", ["K"], "K > 1", {"W.LEAST" = -2, "A" = 3}> (%K : index)
  // CHECK: tenon.require "assertion" <"true", [], "true">
  tenon.require "assertion" <"true", []>
  // CHECK: tenon.launch grid(%[[K]], %[[K]], %[[K]]) block(%[[K]])
  tenon.launch grid(%K, %K, %K) block(%K) : index, index, index, index
  // CHECK: tenon.thread : index
  %thread = tenon.thread : index
  // CHECK: tenon.block_index 2 : i32
  %z = tenon.block_index 2 : i32
  return
}

func.func private @views(%n: index) {
  // CHECK: tenon.operand "in" "w"{{ ?}}[%arg0, %arg0] strides{{ ?}}[%arg0 : index] : index, index -> !tenon.view<f16, 2>
  %w = tenon.operand "in" "w" [%n, %n] strides [%n : index] : index, index -> !tenon.view<f16, 2>
  // CHECK: tenon.shared "tile"{{ ?}}[%arg0] {offset = 16 : i64} : index -> !tenon.view<f16, 1>
  %tile = tenon.shared "tile" [%n] {offset = 16} : index -> !tenon.view<f16, 1>
  // CHECK: %[[ROW:.*]] = tenon.subview %{{.*}}[%arg0] : !tenon.view<f16, 2>, index -> !tenon.view<f16, 1>
  %row = tenon.subview %w[%n] : !tenon.view<f16, 2>, index -> !tenon.view<f16, 1>
  // CHECK: tenon.alignment %[[ROW]]
  %alignment = tenon.alignment %row : !tenon.view<f16, 1> -> index
  // CHECK: %[[PACKET:.*]] = tenon.load %[[ROW]][%arg0] {{.*}} -> vector<4xf16>
  %packet = tenon.load %row[%n] : !tenon.view<f16, 1>, index -> vector<4xf16>
  // CHECK: tenon.store %[[PACKET]],
  tenon.store %packet, %tile[%n] : vector<4xf16>, !tenon.view<f16, 1>, index
  // CHECK: tenon.copy_async 8 %{{.*}}[%arg0], %[[ROW]][%arg0]
  tenon.copy_async 8 %tile[%n], %row[%n] : !tenon.view<f16, 1>, index, !tenon.view<f16, 1>, index
  // CHECK: tenon.commit_copies
  tenon.commit_copies
  // CHECK: tenon.wait_copies 1
  tenon.wait_copies 1
  return
}

func.func private @hopper(%a: vector<8xf16>, %c: vector<4xf32>, %row: !tenon.view<f16, 1>, %n: index, %word: i32) {
  // CHECK: tenon.copy_async bulk 512 %arg2[%arg3], %arg2[%arg3]
  tenon.copy_async bulk 512 %row[%n], %row[%n] : !tenon.view<f16, 1>, index, !tenon.view<f16, 1>, index
  // CHECK: tenon.prefetch 8 %arg2[%arg3]
  tenon.prefetch 8 %row[%n] : !tenon.view<f16, 1>, index
  // CHECK: tenon.wgmma[%arg0, %arg0, %arg0, %arg0], %arg2, %arg1
  %d = tenon.wgmma [%a, %a, %a, %a], %row, %c
      : [vector<8xf16>, vector<8xf16>, vector<8xf16>, vector<8xf16>], !tenon.view<f16, 1>, vector<4xf32>
  // CHECK: tenon.warp_max %arg4
  %most = tenon.warp_max %word
  // CHECK: tenon.release_next
  tenon.release_next
  // CHECK: tenon.await_previous
  tenon.await_previous
  return
}

func.func private @hardware(%a: vector<8xbf16>, %b: vector<4xbf16>, %c: vector<4xf32>, %x: f32, %n: index, %p: i1) {
  // CHECK: tenon.barrier
  tenon.barrier
  // CHECK: tenon.warp_barrier
  tenon.warp_barrier
  // CHECK: tenon.shuffle_xor %arg3, %arg4 : f32, index
  %other = tenon.shuffle_xor %x, %n : f32, index
  // CHECK: tenon.mma %arg0, %arg1, %arg2 : vector<8xbf16>, vector<4xbf16>, vector<4xf32>
  %d = tenon.mma %a, %b, %c : vector<8xbf16>, vector<4xbf16>, vector<4xf32>
  // CHECK: tenon.mod %arg4, %arg4
  %rest = tenon.mod %n, %n
  // CHECK: %[[WORD:.*]] = tenon.saturate unsigned %arg3 : i32
  %word = tenon.saturate unsigned %x : i32
  // CHECK: tenon.permute_bytes %[[WORD]], %[[WORD]], %[[WORD]]
  %bytes = tenon.permute_bytes %word, %word, %word
  // CHECK: tenon.select_bits %[[WORD]], %[[WORD]], %[[WORD]]
  %bits = tenon.select_bits %word, %word, %word
  // CHECK: tenon.stop_if %arg5
  tenon.stop_if %p
  return
}
