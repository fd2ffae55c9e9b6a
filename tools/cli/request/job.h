// The request that a command line describes: an op, its operands' types and shapes, and where their values come from.
#pragma once

#include <memory>
#include <optional>

#include "dispatcher/dispatcher.h"
#include "runtime/loaded_op.h"
#include "tools/cli/report.h"
#include "tools/cli/request/assignments.h"
#include "tools/cli/request/operand.h"
#include "tools/reference/reference.h"

namespace tenon::cli {

// What --set calls the batch's extents, the outer one first. Those of a broadcast operand are `w.batch` and so on.
inline constexpr std::array<std::string_view, kBatchAxes> kBatchNames{"outer_batch", "batch"};

class Job {
 public:
  // Reads the headers of input files, but allocates no operand: a request that is refused may be of any size.
  Job(const Options& options, Sources& sources, Device device);

  LoadedOp& loaded() { return *loaded_; }
  const Op& op() const { return loaded_->op(); }
  Dispatcher& dispatcher() { return *dispatcher_; }
  // Null if the op has none.
  const Reference* reference();
  // The op's own, or that of the built-in op which a user's routes serve. Null if it has none.
  const OpDeclaration* declaration();
  // Whether it names one kernel or motif, and no routes.
  bool isDirect() const { return isDirect_; }
  const TypeNames& types() const { return types_; }
  // The dimensions and `int` parameters that are known.
  const Values& values() const { return values_; }
  // The dimensions and scalar parameters that are not.
  std::vector<std::string> missing() const;

  // Makes it another request, with the same types and the same dispatcher. A merged dimension sets the inner of its
  // two axes, or the outer one if `--set` gives only the inner.
  void resize(const Values& dimensions);

  // Whether an extent changes with a dimension: also through a merge, or through a tie such as `--set C=K`.
  bool follows(const Expr& extent, const std::string& dimension) const;

  // These fail if anything is missing.
  const std::vector<Operand>& operands();
  // With addresses that are aligned and apart as those of a run will be.
  std::vector<Argument> sketch();

  // Puts the op, its types and its dimensions in the report, and gives them as text.
  std::string describe(Report& report) const;

 private:
  void loadOp(const Options& options, Sources& sources);
  void readInputs(const Options& options);
  void chooseTypes(const Options& options);
  void readValues(const Options& options);
  void readFills(const Options& options);
  std::vector<std::string> batchNamesOf(const Operand& operand) const;
  void spread(const Merge& merge, int64_t value);
  void followTies();
  void shapeOperands();
  void checkStorage(Operand& operand);

  Assignments set_;
  bool isDirect_ = false;
  std::unique_ptr<LoadedOp> loaded_;
  std::optional<Dispatcher> dispatcher_;
  std::vector<Operand> operands_;
  std::shared_ptr<Packer> packer_;
  Sources* sources_;
  std::optional<std::unique_ptr<Reference>> reference_;  // once it has been looked for
  bool isShaped_ = false;
  TypeNames types_;
  Values values_;
  Values tuning_;
  Assignments ties_;  // for a dimension, the one that it equals
};

// Puts the kernel that was chosen in the report.
void describeChoice(const Candidate& candidate, Report& report);
// Reports why no route is taken. A kernel that is named directly and breaks only a launch limit has a fault.
Exit reportRefusal(Job& job, const Explanation& explanation, Report& report);

}  // namespace tenon::cli
