// What `tenon lint` tells of the prover's findings: one for each rule and place, each confirmed or called unproved.
#pragma once

#include <tuple>

#include "prover/kernels/prover.h"
#include "tools/cli/lint/reproduce.h"
#include "tools/cli/report.h"

namespace tenon::cli {

struct Reported {
  Diagnostic diagnostic;
  std::optional<Counterexample> counterexample = {};
  std::string reproduce = {};
};

class Findings {
 public:
  explicit Findings(Trials& trials) : trials_(trials) {}

  // `request` is that of the finding's counterexample, if it has one. Gives the finding as it would be reported. Of
  // those with one rule and place the first is kept, but one that is certain replaces one that is not.
  Reported add(const Finding& finding, std::optional<Options> request = {});

  // In the order of their places.
  std::vector<Reported> list() const;

 private:
  struct Kept {
    Reported reported;
    bool isCertain;
  };

  Trials& trials_;
  std::map<std::tuple<std::string, int, int, Rule>, Kept> kept_;
};

llvm::json::Object toJson(const Reported& reported);
// With the counterexample and its command as notes.
Diagnostic withNotes(const Reported& reported);

}  // namespace tenon::cli
