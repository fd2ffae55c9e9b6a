// SARIF 2.1.0, which editors and code scanning read.
#pragma once

#include "tools/cli/lint/findings.h"

namespace tenon::cli {

// A log of one run. `sources` gives the lines, since SARIF counts columns in characters.
llvm::json::Object toSarif(const std::vector<Reported>& findings, Sources& sources);

}  // namespace tenon::cli
