// Edits drafts and proves them.
#include "prover/suggest/oracle.h"

#include <algorithm>

namespace tenon {

Revision Oracle::edit(const Revision& from, const std::string& path, Span span, std::string_view text) const {
  if (from.failure) return from;
  Draft draft = from.draft;
  draft.replace(path, span, text);
  Revision revision = revise(std::move(draft));
  // Two copies of a file load as one only while they are equal.
  for (const auto& [root, error] : revision.outline.unloaded) {
    if (from.outline.unloaded.contains(root)) continue;
    Revision failed = from;
    failed.failure = error;
    return failed;
  }
  return revision;
}

Revision Oracle::rewrite(const Revision& from, size_t owner, size_t predicate, size_t argument,
                         std::string_view text) const {
  const Expr& call = from[owner].contract.at(predicate);
  return edit(from, call.location.file, from.draft.argumentOf(call, argument), text);
}

Revision Oracle::append(const Revision& from, size_t function, const std::string& predicate) const {
  const Owner& owner = from[function];
  const size_t end = from.draft.endOfContract(owner.location);
  return edit(from, owner.location.file, {end, end}, (owner.contract.empty() ? " where " : ", ") + predicate);
}

const Proof& Oracle::prove(const Revision& revision, size_t function, bool verdictOnly) {
  if (revision.failure) return known_[revision.failure->message] = {.findings = {{*revision.failure}}};
  const Owner& owner = revision[function];
  // Drafts differ in contracts alone, so those that a function reaches decide its proof.
  std::string key = concat(function, verdictOnly ? "?" : "!");
  for (const size_t reached : owner.reaches)
    key += join(revision[reached].contract, ",", [](const Expr& each) { return print(each); }) + ";";
  if (const auto found = known_.find(key); found != known_.end()) return found->second;

  Proof all;
  try {
    Sources sources = revision.draft.sources();
    Program program(sources);
    program.load(owner.root);
    for (const std::string& entry : owner.entries) {
      if (options_.progress) options_.progress(entry, proofs());
      const Proof proof = tenon::prove(program, entry, {.threads = options_.threads, .verdictOnly = verdictOnly});
      all.findings.insert(all.findings.end(), proof.findings.begin(), proof.findings.end());
      all.onlyTested.insert(proof.onlyTested.begin(), proof.onlyTested.end());
      all.isLeftToCallers |= proof.isLeftToCallers;
      if (verdictOnly && proof.hasErrors()) break;
    }
  } catch (const Error& error) {
    all.findings.push_back({error.diagnostic()});
  }
  return known_[key] = std::move(all);
}

const Finding* firstError(const Proof& proof) {
  const auto found = std::ranges::find_if(
      proof.findings, [](const Finding& each) { return each.diagnostic.severity == Severity::Error; });
  return found == proof.findings.end() ? nullptr : &*found;
}

}  // namespace tenon
