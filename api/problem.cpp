// Writes messages, and lays a problem out as the linked structs of the C API.
#include "api/problem.h"

#include <deque>

#include "simulator/interruption.h"

namespace tenon::api {
namespace {

// Needs no memory.
constinit tenon_error outOfMemory{"the host is out of memory", nullptr, TENON_OUT_OF_MEMORY};

class OwnedError : public tenon_error {
 public:
  explicit OwnedError(Problem problem) : tenon_error{}, problem_(std::move(problem)) {
    message = problem_.message.c_str();
    status = problem_.status;
    const tenon_failure** link = &failures;
    for (const Failure& each : problem_.failures) {
      const Stated& stated = each.predicate;
      *link = &failures_.emplace_back(tenon_failure{nullptr, stated.text.c_str(), listValues(each),
                                                    stated.owner.c_str(), stated.location.file.c_str(),
                                                    stated.location.line, stated.location.column});
      link = &failures_.back().next;
    }
  }

 private:
  const tenon_value* listValues(const Failure& failure) {
    const tenon_value* first = nullptr;
    const tenon_value** link = &first;
    for (const auto& [name, value] : failure.values) {
      const auto* type = std::get_if<std::string>(&value);
      *link = &values_.emplace_back(tenon_value{nullptr, name.c_str(), type != nullptr ? type->c_str() : nullptr,
                                                type != nullptr ? 0 : std::get<int64_t>(value)});
      link = &values_.back().next;
    }
    return first;
  }

  Problem problem_;
  std::deque<tenon_failure> failures_;
  std::deque<tenon_value> values_;
};

}  // namespace

Problem currentProblem() {
  try {
    throw;
  } catch (const Problem& problem) {
    return problem;
  } catch (const Interrupted& interrupted) {
    return {TENON_INTERRUPTED, interrupted.what()};
  } catch (const std::bad_alloc&) {
    return {TENON_OUT_OF_MEMORY, outOfMemory.message};
  } catch (const std::exception& other) {
    return {TENON_INTERNAL_ERROR, other.what()};
  } catch (...) {
    return {TENON_INTERNAL_ERROR, "an unknown exception"};
  }
}

void refuse(const std::string& op, std::vector<Failure> failures) {
  std::string message = op + " does not accept this request";
  for (const Failure& failure : failures) {
    const Stated& stated = failure.predicate;
    message += "\n  " + describe(stated.location) + ": requires " + stated.text;
    if (!failure.values.empty()) message += ", but " + failure.describeValues();
  }
  throw Problem(TENON_REFUSED, std::move(message), std::move(failures));
}

Problem problemOf(tenon_status status, const Sources& sources, const Diagnostic& diagnostic) {
  if (diagnostic.rule == Rule::Usage) return {status, diagnostic.message};
  std::string text = sources.render(diagnostic);
  text.pop_back();
  return {status == TENON_FAULT ? TENON_FAULT : TENON_BAD_SOURCE, std::move(text)};
}

tenon_status reportCurrent(tenon_error** error) noexcept {
  try {
    Problem problem = currentProblem();
    const tenon_status status = problem.status;
    if (error != nullptr) *error = new OwnedError(std::move(problem));
    return status;
  } catch (const std::bad_alloc&) {
    if (error != nullptr) *error = &outOfMemory;
    return TENON_OUT_OF_MEMORY;
  }
}

void destroy(tenon_error* error) noexcept {
  if (error != &outOfMemory) delete static_cast<OwnedError*>(error);
}

}  // namespace tenon::api
