// The file of `sweep --witness`: requests, each with a hash of its outputs.
#pragma once

#include "tools/cli/options.h"
#include "tools/cli/request/trial.h"

namespace tenon::cli {

inline constexpr int kWitnessFormatVersion = 1;

struct WitnessedCase {
  std::string op;
  // Each is NAME=VALUE, as on the command line.
  std::vector<std::string> types = {};
  std::vector<std::string> set = {};
  std::vector<std::string> strides = {};
  std::vector<std::string> offsets = {};
  uint64_t seed = 0;
  std::string kernels = {};
  std::string witness = {};  // empty if the request was refused, or had a fault
};

struct Witnesses {
  std::string device;
  int arch = 0;
  std::vector<WitnessedCase> cases = {};
};

WitnessedCase caseOf(const std::string& op, const Options& request, const Trial& trial);
// The case as a request to the op or the file of `options`.
Options requestOf(const WitnessedCase& recorded, Options options);
// Its hash and its kernels.
std::string describe(const WitnessedCase& recorded);

// Fails unless the file has cases, and they ran on the device and the architecture of `like`.
Witnesses readWitnesses(const std::string& path, const Witnesses& like);
// Fails, before any work is done, if the path has no folder or holds something other than witnesses.
void expectWitnessFile(const std::string& path);
void writeWitnesses(const std::string& path, const Witnesses& witnesses);

}  // namespace tenon::cli
