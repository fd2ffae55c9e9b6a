// From a request to its route, or to a refusal with its reasons. It holds no shape rule of its own.
#pragma once

#include <atomic>
#include <deque>
#include <optional>

#include "dispatcher/calls.h"
#include "dispatcher/schedule.h"

namespace tenon {

struct Choice {
  const Candidate* candidate = nullptr;  // null if the request is refused
  std::array<int64_t, 3> grid{};         // of the main kernel, for one slice of a batch
  int64_t workspaceBytes = 0;            // for all slices; INT64_MAX stands for any more
  int64_t launches = 0;                  // the steps that have work to do
  const Check* contract = nullptr;       // its last results are the numbers of the candidate's schedule

  explicit operator bool() const { return candidate != nullptr; }
  bool launchesNothing() const { return launches == 0; }
};

struct Explanation;

struct Verdict {
  const Candidate* candidate = nullptr;
  bool isWanted = false;  // by the route's types and its `when`; then the failures are those of the contract
  std::vector<Failure> failures = {};
  std::vector<Explanation> calls;  // up to the first that is refused
};

struct Explanation {
  const Op* op = nullptr;
  std::vector<Failure> failures = {};  // of the request itself: the rules of views, and `admits`
  std::vector<Verdict> verdicts = {};  // up to the first candidate without failures

  const Candidate* taken() const;
  // Every predicate that stands between the request and a route, once each.
  std::vector<Failure> refusal() const;
};

// Serves one op with one type for each parameter, on one device, for any number of threads. The first request
// that wants a route has the front end work out its contract, under the op's mutex. Nothing is compiled.
class Dispatcher {
 public:
  // `types` is as `Op::completeTypes` gives it.
  Dispatcher(const Op& op, const TypeNames& types, Device device) : Dispatcher(op, types, device, std::nullopt) {}

  const Op& op() const { return op_; }
  Device device() const { return device_; }
  std::span<const OperandRule> rules() const { return rules_; }

  // Neither allocates nor locks once the contracts that it needs are known.
  Choice route(Request request);
  // Leaves the request in `frame`, and the results of the choice's contract.
  Choice route(Request request, Frame& frame);
  // Every candidate whose contract holds, wanted or not. With `onError`, one whose source has an error is passed over.
  using OnError = std::function<void(const Candidate&, const Error&)>;
  std::vector<Choice> listAccepting(Request request, const OnError& onError = {});
  // Every candidate whose kernel and route take the types, in the order in which they are tried.
  std::vector<Candidate> listCandidates() const;

  Explanation explain(Request request);
  // Passes over the predicates that need a variable beyond those of `known`.
  Explanation explain(const Values& known);

 private:
  struct Gate {
    std::vector<Failure> typeFailures;
    std::optional<Check> check = {};  // none without predicates, or with the wrong types

    [[gnu::always_inline]] bool holds(Frame& frame) const { return !check || check->holds(frame); }
  };
  struct Joint;
  struct Entry {
    Candidate candidate;
    std::vector<Failure> typeFailures;  // of the kernel
    Gate when = {};
    std::optional<Check> header = {};  // spares the work of the whole contract while it refuses
    std::optional<Check> contract = {};
    bool isOneKernel = true;  // without scratch, so that its grid says it all
    std::atomic<bool> hasHeader = false;
    std::atomic<bool> hasContract = false;  // and the candidate's schedule

    // Of a candidate with calls.
    std::unique_ptr<Plan> plan = {};
    std::vector<std::unique_ptr<Dispatcher>> callees = {};
    std::atomic<Joint*> joints = nullptr;
  };
  // An entry with calls, once each of them has chosen an entry of its own.
  struct Joint {
    std::vector<const Entry*> chosen;
    Joint* next = nullptr;
    Chain chain = {};
    Entry entry = {};
  };

  // With a `site`, it routes that call by the caller's frame, and the caller's mutex is held.
  Dispatcher(const Op& op, const TypeNames& types, Device device, std::optional<CallSite> site);

  std::mutex& mutex() const { return (site_ ? *site_->caller : op_).catalogMutex(); }
  Check checkOf(const Contract& contract, Values constants) const;
  void setContract(Entry& entry, const Plan& plan);
  void addCallees(Entry& entry, const Plan& plan);
  bool admits(Frame& frame) const;
  // The entry that a call takes; null if there is none.
  const Entry* choose(Frame& frame);
  Entry& jointOf(Entry& entry, std::span<const Entry* const> chosen);
  static bool acceptsSteps(const Entry& entry, Frame& frame, Choice& choice);
  bool acceptsCalls(Entry& entry, Frame& frame, Choice& choice);
  Gate typeGateOf(const Condition& condition, const TypeNames& types) const;
  void addCheck(Gate& gate, const Contract& contract, Values tuning) const;
  const Check& headerOf(Entry& entry);
  const Check& contractOf(Entry& entry);
  bool accepts(Entry& entry, Frame& frame, Choice& choice);
  // Gives the entry that is taken, or null.
  template <class Known>
  const Entry* explainInto(Explanation& explanation, Known& known);
  template <class Known>
  void explainCalls(Entry& entry, Verdict& verdict, Known& known);

  const Op& op_;
  Device device_;
  std::optional<CallSite> site_;
  std::optional<Check> mergeRules_;
  std::vector<OperandRule> rules_;
  std::vector<Gate> admits_;
  std::deque<Entry> entries_;
  std::vector<std::unique_ptr<Joint>> joints_;
  // The same without the wrong types, which is all that `route` visits.
  std::vector<const Gate*> openAdmits_;
  std::vector<Entry*> openEntries_;
};

}  // namespace tenon
