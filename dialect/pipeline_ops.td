// The operations of pipelines. A pipeline is a `tenon.shared` whose first axis counts its stages.
//
// A source is one sequence, in which each slot is filled and then read:
//
//   %stage, %fills = tenon.acquire %pipeline
//   %slot = tenon.subview %pipeline[%stage]
//   scf.if %fills { ...; tenon.publish }
//   ... reads of %slot ...
//
// The prover sees that form. `tenon-split-roles` makes two sequences of it, for producers and for consumers, that meet
// at barriers in shared memory. The simulator and the emitter see those.
#ifndef TENON_PIPELINE_OPS
#define TENON_PIPELINE_OPS

def AcquireOp : InstructionOp<"acquire"> {
  let summary = "takes the pipeline's next slot; `fills` holds in as many threads as there are producers";
  let scope = "Block";
  let arguments = (ins ViewType:$pipeline);
  let results = (outs Index:$stage, I1:$fills);
  let assemblyFormat = "$pipeline attr-dict `:` qualified(type($pipeline))";
}

def PublishOp : InstructionOp<"publish"> {
  let summary = "ends the filling of a slot; `inputs` are all the numbers that it took from the code before it";
  let arguments = (ins Variadic<AnyType>:$inputs);
  let assemblyFormat = "attr-dict ($inputs^ `:` type($inputs))?";
}

def IsProducerOp : TenonOp<"is_producer", [Pure]> {
  let summary = "whether the thread is one of those that follow the launch's own";
  let results = (outs I1:$result);
  let assemblyFormat = "attr-dict";
}

// Each stage has two barriers (mbarrier). A phase of the `full` one ends when all warps of producers have arrived and
// their copies are done. One of the other ends when all warps of consumers have arrived.

def AwaitPhaseOp : InstructionOp<"await_phase"> {
  let summary = "waits until the barrier's current phase no longer has this parity (mbarrier.try_wait.parity)";
  let scope = "Warp";
  let arguments = (ins ViewType:$pipeline, I32:$stage, I32:$parity, UnitAttr:$full);
  let assemblyFormat = "(`full` $full^)? $pipeline `[` $stage `]` `,` $parity attr-dict `:` qualified(type($pipeline))";
}

def ArriveOp : InstructionOp<"arrive"> {
  let summary = "a warp arrives at the barrier (mbarrier.arrive); with `afterCopies`, once its small copies are done";
  let scope = "Warp";
  let arguments = (ins ViewType:$pipeline, I32:$stage, UnitAttr:$full, UnitAttr:$afterCopies);
  let assemblyFormat = "(`full` $full^)? $pipeline `[` $stage `]` attr-dict `:` qualified(type($pipeline))";
}

def ProxyFenceOp : InstructionOp<"proxy_fence"> {
  let summary = "orders ordinary accesses of shared memory before those of wgmma and tensor copies (fence.proxy.async)";
  let assemblyFormat = "attr-dict";
}

def SetRegistersOp : InstructionOp<"set_registers"> {
  let summary = "a warp group gives registers up, or waits for more (setmaxnreg); only sm_90 does anything";
  let scope = "WarpGroup";
  let arguments = (ins I32Attr:$count, UnitAttr:$grows);
  let assemblyFormat = "$count attr-dict";
}

#endif
