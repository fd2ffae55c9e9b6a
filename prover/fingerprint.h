// Digests of a program's text, which leave out comments, spacing, paths and the functions that a proof cannot reach.
#pragma once

#include "compiler/frontend/program.h"
#include "dispatcher/routes.h"
#include "prover/digest.h"

namespace tenon {

class Fingerprints {
 public:
  // `sources` is what the program was loaded from, and must outlive this.
  Fingerprints(Sources& sources, const Program& program);

  Digest ofEntry(const std::string& entry) const;
  Digest ofAll() const;

 private:
  // One declaration.
  struct Part {
    Digest digest;
    std::set<std::string_view> names = {};  // each word in it
  };

  std::vector<Part> parts_;
  std::map<std::string, size_t, std::less<>> functions_;  // the parts that count only where they are named
};

// With the routes that it inherits, and without its sources' text.
Digest fingerprintOf(const RouteTable& table);

}  // namespace tenon
