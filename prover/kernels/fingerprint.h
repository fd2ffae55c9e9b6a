// Digests of a program's text, which leave out comments, spacing, paths and what a proof cannot reach.
#pragma once

#include "compiler/frontend/program.h"
#include "dispatcher/routes.h"
#include "prover/smt/digest.h"

namespace tenon {

class Fingerprints {
 public:
  // `sources` is what the program was loaded from, and must outlive this.
  Fingerprints(Sources& sources, const Program& program);

  // With places, it also covers the file, line and column of each token.
  Digest ofEntry(const std::string& entry, bool withPlaces = false) const;
  // The table with the routes that it inherits, and all that it names.
  Digest ofOp(const RouteTable& table) const;
  // Likewise, but for the kernels of its steps.
  Digest ofRoutes(const RouteTable& table) const;
  Digest ofAll() const;

 private:
  // One declaration.
  struct Part {
    Digest digest;
    Digest places;
    std::set<std::string_view> names = {};  // each word in it
  };

  Digest ofReach(Hasher hasher, const std::set<std::string>& names, bool withPlaces) const;

  std::vector<Part> parts_;
  // The parts that count only where they are named. A name that the user and the library both declare reaches both.
  std::multimap<std::string, size_t, std::less<>> named_;
  std::set<std::string> usersNames_;
  std::set<std::string> declaredOps_;
};

}  // namespace tenon
