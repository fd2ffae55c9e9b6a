// Asks the prover about drafts, and never the same thing twice.
#pragma once

#include "prover/kernels/prover.h"
#include "prover/suggest/outline.h"
#include "prover/suggest/suggest.h"

namespace tenon {

// A draft with its outline.
struct Revision {
  Revision(Draft from, const std::vector<std::string>& paths) : draft(std::move(from)), outline(draft, paths) {}

  const Owner& operator[](size_t owner) const { return outline.owners.at(owner); }

  Draft draft;
  Outline outline;
  // Set if an edit keeps a file from loading. The outline is then the one from before that edit.
  std::optional<Diagnostic> failure;
};

class Oracle {
 public:
  Oracle(std::vector<std::string> paths, const SuggestOptions& options) : paths_(std::move(paths)), options_(options) {}

  Revision revise(Draft draft) const { return {std::move(draft), paths_}; }
  // With new text for one argument of one of an owner's predicates.
  Revision rewrite(const Revision& from, size_t owner, size_t predicate, size_t argument, std::string_view text) const;
  // With one more predicate at the end of a function's contract.
  Revision append(const Revision& from, size_t function, const std::string& predicate) const;

  // Over all of the function's entries.
  const Proof& prove(const Revision& revision, size_t function, bool verdictOnly);
  int proofs() const { return static_cast<int>(known_.size()); }

 private:
  Revision edit(const Revision& from, const std::string& path, Span span, std::string_view text) const;

  std::vector<std::string> paths_;
  const SuggestOptions& options_;
  std::map<std::string, Proof> known_;
};

const Finding* firstError(const Proof& proof);

}  // namespace tenon
