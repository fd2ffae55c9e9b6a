// Why a call fails: thrown inside the library, and handed to the caller as a `tenon_error`.
#pragma once

#include <tenon/tenon.h>

#include "contracts/contract.h"
#include "contracts/sources.h"

namespace tenon::api {

struct Problem : std::exception {
  Problem(tenon_status status, std::string message, std::vector<Failure> failures = {})
      : status(status), message(std::move(message)), failures(std::move(failures)) {}
  const char* what() const noexcept override { return message.c_str(); }

  tenon_status status;
  std::string message;
  std::vector<Failure> failures;
};

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void invalid(const Parts&... parts) {
  throw Problem(TENON_INVALID_ARGUMENT, concat(parts...));
}

[[noreturn]] void refuse(const std::string& op, std::vector<Failure> failures);

// A finding in a source is TENON_BAD_SOURCE, unless `status` is TENON_FAULT.
Problem problemOf(tenon_status status, const Sources& sources, const Diagnostic& diagnostic);

// Gives `status` to the errors of the layers below, which do not say whose fault they are.
template <class Work>
decltype(auto) blaming(tenon_status status, const Sources& sources, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    throw problemOf(status, sources, error.diagnostic());
  }
}

// The exception that is being handled.
Problem currentProblem();

// Turns the exception that is being handled into a status, and into an error if there is a place for one.
tenon_status reportCurrent(tenon_error** error) noexcept;
void destroy(tenon_error* error) noexcept;

}  // namespace tenon::api
