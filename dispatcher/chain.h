// A route's steps, tied to each other and to the op's operands by name. It is the same for all types and tunings.
#pragma once

#include "dispatcher/routes.h"

namespace tenon {

class Op;

struct Chain {
  struct Link {
    const Signature* kernel = nullptr;
    std::vector<std::string> arguments = {};  // an operand or scratch for each of its parameters
    Renaming names = {};
    const Op* callee = nullptr;  // if the step is a call, and `kernel` stands for that op

    // What the route calls a parameter, a type parameter or a dimension of the kernel.
    std::string nameOf(const std::string& own) const { return names.contains(own) ? names.at(own) : own; }
  };

  std::vector<Link> links = {};  // without a step that would only repeat an earlier one
  size_t main = 0;
  // The element type of each scratch view; empty where only type parameters state it.
  TypeNames scratch = {};
  // The steps as one kernel on the op's operands, with the name and the tunings of the main one.
  Signature signature = {};

  // Whether each step that uses both operands allows it, and none reads the input once the output has been written.
  bool worksInPlace(const std::string& output, const std::string& input) const;
  bool hasTuning(const std::string& name) const;
  // For a tuning of the main kernel, that of each step; none if some step does not list the values that it shares.
  std::optional<std::vector<Values>> tuneSteps(const Values& mainTuning, const Values& fixed) const;
};

// `links` has each step without its arguments. Throws a type error where the steps do not fit.
Chain chainOf(const Route& route, std::vector<Chain::Link> links, std::span<const std::string> operands,
              const Merge& merge);

}  // namespace tenon
