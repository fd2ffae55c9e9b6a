// The operations that only a reference has. There floats are f64, and a `tenon.shared` is an array of any size.
#ifndef TENON_REFERENCE_OPS
#define TENON_REFERENCE_OPS

def DecodedOp : TenonOp<"decoded", [Pure]> {
  let summary = "the values of a view in any format; for a tiled one, `view` is its first plane";
  let arguments = (ins ViewType:$view);
  let results = (outs ViewType:$result);
}

def ActualOp : TenonOp<"actual", [Pure]> {
  let summary = "what the kernel left in a view of an output";
  let arguments = (ins ViewType:$view);
  let results = (outs ViewType:$result);
}

def DotOp : TenonOp<"dot", [Ordered]> {
  let summary = "over the products of two rows of one length: their sum, and the root of the sum of their squares";
  let arguments = (ins ViewType:$a, Int:$firstOfA, ViewType:$b, Int:$firstOfB, Int:$length);
  let results = (outs F64:$sum, F64:$spread);
}

def LimitOp : TenonOp<"limit", [Ordered]> {
  let summary = "how far the kernel's element may be from the one that was just stored";
  let arguments = (ins ViewType:$view, Int:$index, F64:$limit);
}

def LimitNormOp : TenonOp<"limit_norm", [Ordered]> {
  let summary = "limits an output's relative error to `share`, from `least` distinct values on, or by default if that is negative";
  let arguments = (ins ViewType:$view, F64:$share, Int:$least);
}

#endif
