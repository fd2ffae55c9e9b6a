// The numbers of a candidate's launches, for any request that takes it: grids, arguments and places in the workspace.
#pragma once

#include "dispatcher/check.h"
#include "dispatcher/plan.h"

namespace tenon {

class Schedule {
 public:
  // Where an argument of a kernel comes from.
  struct Source {
    int number = 0;          // its index among those of `compute`
    int operand = -1;        // for an address in one of the op's views
    size_t plane = 0;        // of its format
    bool isScratch = false;  // for an offset in the workspace
    int alignmentOf = -1;    // for the alignment of one of the op's views, of which the number may be only a part
  };

  Schedule(const Op& op, const Candidate& candidate, const Plan& plan, std::vector<OperandRule> rules, Device device);

  size_t size() const { return results_.size(); }
  // Fills `size()` numbers, for one slice of the request. Allocates nothing.
  void compute(Request request, std::span<int64_t> numbers) const;
  // Their terms, in the plan.
  std::span<const Term> terms() const { return results_; }
  // Which of the numbers its kernels are specialized on.
  std::span<const int> specialized() const { return specialized_; }

  static int64_t workspaceBytes(std::span<const int64_t> numbers) { return numbers[0]; }
  static std::array<int64_t, 3> gridOf(size_t step, std::span<const int64_t> numbers) {
    return {numbers[1 + 3 * step], numbers[2 + 3 * step], numbers[3 + 3 * step]};
  }
  static bool isLong(const std::array<int64_t, 3>& grid) { return std::max(grid[1], grid[2]) > kMaxGridYZ; }
  // For a request that is only partly known; false if that does not settle it.
  bool isLong(size_t step, const Values& known) const;
  // What the step's kernel reads of the device.
  Values deviceOf(size_t step) const;
  // `spelling` is that of a parameter of the step's compiled kernel, or of a dimension.
  Source sourceOf(size_t step, const std::string& spelling) const;
  // For a request that is only partly known; none if that does not settle it.
  std::optional<int64_t> valueOf(size_t step, const std::string& spelling, const Values& known) const;
  std::span<const OperandRule> rules() const { return rules_; }

 private:
  int numberOf(Term term);
  std::vector<std::optional<int64_t>> evaluate(Values known) const;

  Contract terms_;  // without clauses
  std::vector<OperandRule> rules_;
  Device device_;
  std::vector<Term> results_;
  std::vector<std::map<std::string, Source>> sources_;
  std::vector<int> specialized_;
  std::optional<Check> check_;
};

}  // namespace tenon
