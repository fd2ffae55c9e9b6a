// `tenon lint --report`: for each kernel, motif and op, what is proved, what is only tested and what is trusted.
#pragma once

#include "tools/cli/lint/findings.h"

namespace tenon::cli {

struct ProofReport {
  enum class Kind : uint8_t { Kernel, Motif, Op };

  Kind kind = Kind::Kernel;
  std::string name;
  Location location;
  Proof proof = {};                     // with its findings as they were reported
  std::set<std::string> promises = {};  // the caller's, about data
};

// `distinct(slots)`, and so on.
std::set<std::string> listPromises(const Signature& signature);

// As lines of text, and as the JSON key `report`.
void reportProofs(const std::vector<ProofReport>& proofReports, Report& report);

}  // namespace tenon::cli
