// Finds the weakest contracts under which code is still proved, and the predicates that unsafe code lacks.
#pragma once

#include <functional>
#include <optional>

#include "prover/suggest/draft.h"

namespace tenon {

// What a loosening does beyond safety, which is all that the prover judges.
struct Review {
  std::string objection = {};                 // empty if it may stand
  int shapesChecked = 0;                      // newly admitted requests whose values were compared with a reference
  std::set<std::string> kernelsChecked = {};  // those that ran some of them
};

struct Suggestion {
  enum class Kind : uint8_t { Keep, Loosen, Tighten, Add };

  Kind kind = Kind::Keep;
  std::string owner;  // a kernel, a motif or a named contract
  Location location;  // in the text as it was; of the owner, for a new predicate
  std::string before = {};
  std::string after = {};
  // Why it is no looser: the finding under the next looser value, or else a reason in words.
  std::optional<Diagnostic> neededBy = {};
  std::string reason = {};
  int shapesChecked = 0;
  bool isUnsafe = false;  // it admits sizes whose values no reference has checked
};

struct SuggestOptions {
  unsigned threads = 1;
  bool allowsUnsafe = true;  // else each such loosening stops where the checks did
  // Named contracts that mean more than a precondition, such as those that choose a route.
  std::set<std::string> fixedContracts = {};
  // Asked about each loosening that is proved. `kernels` are those that it reaches.
  std::function<Review(const Draft& before, const Draft& after, const std::set<std::string>& kernels)> review = {};
  std::function<void(const std::string& entry, int proofs)> progress = {};
};

struct Suggestions {
  std::vector<Suggestion> predicates;  // each `range`, `multiple_of` and `aligned`, motifs before their callers
  Draft draft;                         // the files with every suggestion written in
  int proofs = 0;
};

// For the `.tn` files at `paths` and all that they use, except the built-in library. Writes nothing. A file that does
// not load is passed over.
Suggestions suggestContracts(std::span<const EmbeddedFile> library, const std::vector<std::string>& paths,
                             const SuggestOptions& options = {});

// For a `contract-mismatch` found in the file at `path`: says so if the motif asks more than its body needs.
std::optional<Note> noteLooserContract(std::span<const EmbeddedFile> library, const std::string& path,
                                       const Diagnostic& mismatch);

}  // namespace tenon
