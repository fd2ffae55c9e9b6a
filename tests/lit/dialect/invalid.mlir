// One case for each diagnostic of the dialect's parsers and verifiers.
// RUN: tenon-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{'f64' is no element type}}
func.func private @f(!tenon.view<f64, 1>)

// -----

// expected-error @+1 {{a view has at least one axis}}
func.func private @f(!tenon.view<f32, 0>)

// -----

func.func private @f(%n: index) {
  // expected-error @+1 {{the predicate's variables are not those listed}}
  tenon.require "overflow" <"a < b", ["a"]> (%n : index)
  return
}

// -----

func.func private @f(%n: index) {
  // expected-error @+1 {{expected an expression}}
  tenon.require "overflow" <"a <", ["a"]> (%n : index)
  return
}

// -----

func.func private @f(%n: index) {
  // expected-error @+1 {{names the unknown rule 'luck'}}
  tenon.require "luck" <"a > 0", ["a"]> (%n : index)
  return
}

// -----

func.func private @f() {
  // expected-error @+1 {{needs one value per variable}}
  tenon.require "overflow" <"a > 0", ["a"]>
  return
}

// -----

func.func private @f(%n: index) {
  // expected-error @+1 {{must be in, out or inout}}
  %x = tenon.operand "const" "x" [%n] : index -> !tenon.view<f32, 1>
  return
}

// -----

func.func private @f(%n: index) {
  // expected-error @+1 {{needs 2 extents and 1 strides}}
  %x = tenon.operand "in" "x" [%n] : index -> !tenon.view<f32, 2>
  return
}

// -----

func.func private @f(%n: index) {
  // expected-error @+1 {{needs 2 extents and 1 strides}}
  %s = tenon.shared "s" [%n, %n] : index, index -> !tenon.view<f32, 2>
  return
}

// -----

func.func private @f(%v: !tenon.view<f32, 2>, %n: index) {
  // expected-error @+1 {{must drop exactly one axis}}
  %r = tenon.subview %v[%n] : !tenon.view<f32, 2>, index -> !tenon.view<f32, 2>
  return
}

// -----

func.func private @f(%v: !tenon.view<f32, 2>, %n: index) {
  // expected-error @+1 {{needs a view with one axis}}
  %a = tenon.load %v[%n] : !tenon.view<f32, 2>, index -> f32
  return
}

// -----

func.func private @f(%v: !tenon.view<f32, 1>, %n: index) {
  // expected-error @+1 {{mixes element types}}
  %a = tenon.load %v[%n] : !tenon.view<f32, 1>, index -> f16
  return
}

// -----

func.func private @f(%v: !tenon.view<f32, 1>, %n: index) {
  // expected-error @+1 {{cannot access 12 bytes}}
  %a = tenon.load %v[%n] : !tenon.view<f32, 1>, index -> vector<3xf32>
  return
}

// -----

func.func private @f(%a: f32, %n: index) {
  %x = tenon.operand "in" "x" [%n] : index -> !tenon.view<f32, 1>
  // expected-error @+1 {{writes a read-only view}}
  tenon.store %a, %x[%n] : f32, !tenon.view<f32, 1>, index
  return
}

// -----

func.func private @f(%v: !tenon.view<f32, 1>, %w: !tenon.view<f32, 2>, %n: index) {
  // expected-error @+1 {{needs two rows of one element type}}
  tenon.copy_async 1 %v[%n], %w[%n] : !tenon.view<f32, 1>, index, !tenon.view<f32, 2>, index
  return
}

// -----

func.func private @f(%v: !tenon.view<f32, 1>, %n: index) {
  // expected-error @+1 {{cannot copy 32 bytes}}
  tenon.copy_async 8 %v[%n], %v[%n] : !tenon.view<f32, 1>, index, !tenon.view<f32, 1>, index
  return
}

// -----

func.func private @f(%n: index) {
  %x = tenon.operand "in" "x" [%n] : index -> !tenon.view<f32, 1>
  // expected-error @+1 {{copies from a read-only operand to shared memory}}
  tenon.copy_async 1 %x[%n], %x[%n] : !tenon.view<f32, 1>, index, !tenon.view<f32, 1>, index
  return
}

// -----

func.func private @f() {
  // expected-error @+1 {{minimum value is 0}}
  tenon.wait_copies -1
  return
}

// -----

func.func private @f() {
  // expected-error @+1 {{maximum value is 2}}
  %w = tenon.block_index 3 : index
  return
}

// -----

func.func private @f(%a: vector<8xf16>, %b: vector<4xbf16>, %c: vector<4xf32>) {
  // expected-error @+1 {{needs operands of one kind}}
  %d = tenon.mma %a, %b, %c : vector<8xf16>, vector<4xbf16>, vector<4xf32>
  return
}

// -----

func.func private @f(%row: !tenon.view<f16, 1>, %n: index) {
  // expected-error @+1 {{cannot copy 8 bytes}}
  tenon.copy_async bulk 4 %row[%n], %row[%n] : !tenon.view<f16, 1>, index, !tenon.view<f16, 1>, index
  return
}

// -----

func.func private @f(%row: !tenon.view<f16, 1>, %n: index) {
  // expected-error @+1 {{cannot fetch 24 bytes}}
  tenon.prefetch 12 %row[%n] : !tenon.view<f16, 1>, index
  return
}

// -----

func.func private @f(%a: vector<8xf16>, %tile: !tenon.view<f16, 1>, %c: vector<4xf32>) {
  // expected-error @+1 {{needs four steps of one type}}
  %d = tenon.wgmma [%a], %tile, %c : [vector<8xf16>], !tenon.view<f16, 1>, vector<4xf32>
  return
}
