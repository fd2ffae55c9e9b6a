// Runs kernels as an engine does: through the dispatcher and the JIT, on operands with NaN all around them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/jit.h"
#include "runtime/library.h"
#include "tools/data/placed.h"
#include "tools/pack/packer.h"
#include "tools/reference/reference.h"

namespace tenon {

// Where this test program runs its kernels; null for the simulator. Each program defines it.
const Gpu* testedGpu();

struct Call {
  Values values;  // dimensions, and scalar parameters (a float by its bits)
  TypeNames types = {};
  NamedTensors inputs = {};  // those not given are random; one of a packed type is packed from its stored form
  std::map<std::string, Placement> placements = {};
  std::map<std::string, Shape> batches = {};  // the leading axes of operands that are not given
  int arch = 0;                               // whose code it runs, if not the tested device's own
  int multiprocessors = 0;                    // likewise; with few, small calls take the routes of large ones
};

struct Outcome {
  Instance instance = {};
  bool isLaunched = false;
  std::vector<Failure> refusal = {};
  std::optional<Diagnostic> fault = {};
  NamedTensors inputs = {};  // as stored
  NamedTensors outputs = {};
  NamedTensors planes = {};  // the bytes of each tiled output, with its padding

  // The refusal or the fault as text; empty if there is neither.
  std::string problem() const;
};

class Rig {
 public:
  using Load = std::function<RouteTable(Sources&)>;

  explicit Rig(const Load& load, const Gpu* gpu = testedGpu(), Values tuning = {});

  Dispatcher& dispatcher(const TypeNames& types = {}, int arch = 0, int multiprocessors = 0);
  // The call's request at made-up addresses, so that it may be of any size.
  std::vector<Argument> sketch(const Call& call);

  Outcome run(const Call& call);
  // On each kernel and tuning whose contract accepts the call, wanted or not.
  std::vector<Outcome> runEach(const Call& call);
  int64_t compilations() const { return jit_.counters().compilations; }

 private:
  TypeNames typesOf(const Call& call) const;
  const Format& formatNamed(const std::string& type) const;
  Outcome launch(const Call& call, const Choice& choice);

  const Gpu* gpu_;
  Sources sources_{builtinLibrary()};
  LoadedOp loaded_;
  Jit jit_;
  Packer packer_;
  std::map<std::tuple<TypeNames, int, int>, Dispatcher> dispatchers_;
};

// Without an `entry`, the only kernel or motif.
Rig::Load fromText(std::string text, std::string entry = {});
Rig::Load fromFile(std::string path, std::string entry = {});
Rig::Load builtinOp(std::string name);
Rig::Load mulMatRoutes();
// One route to each kernel of a built-in op, or to the one named, with all of its tunings.
Rig::Load kernelsOf(std::string op, std::string only = {});
inline Rig::Load mulMatKernels(std::string only = {}) { return kernelsOf("mul_mat", std::move(only)); }

// The first value in which two tensors differ, as text; empty if none does. All NaNs are alike, and zeros have signs.
std::string firstDifference(const HostTensor& actual, const HostTensor& expected);
Comparison compareWithReference(const std::string& op, const Outcome& outcome);
// Empty if the built-in op ran and is within its limits; else what is wrong.
std::string problemOf(const std::string& op, const Outcome& outcome);
inline std::string mulMatProblem(const Outcome& outcome) { return problemOf("mul_mat", outcome); }

}  // namespace tenon
