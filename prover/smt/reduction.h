// Makes a query smaller before the solver sees it. Many need no solver after that, and many become equal.
#pragma once

#include "contracts/term.h"

namespace tenon::prover {

struct Part {
  std::vector<Term> conditions;
  // None, or conditions of which one holds wherever those do. Each makes a product or a division linear.
  std::vector<Term> cases = {};
};

// The conditions can hold together exactly if those of each part can. Parts share no symbol, and their symbols are not
// those of the query. A part that is the constant 0 comes alone.
struct Reduced {
  Terms terms;
  std::vector<Part> parts;  // in the order of their first conditions
};

// Each `Symbol` node is a variable of its own. None where the numbers grow too large.
std::optional<Reduced> reduce(std::span<const TermNode> nodes, std::span<const Term> conditions);

}  // namespace tenon::prover
