// The runtime's log. It is silent until a program asks for it.
#pragma once

#include <functional>
#include <string_view>

namespace tenon {

void logDebug(std::string_view message);
void logWarning(std::string_view message);
void logToStandardError();

// While it lives, this thread's messages go to `sink` instead, which must outlive it.
class LogScope {
 public:
  using Sink = std::function<void(bool isWarning, std::string_view message)>;
  explicit LogScope(const Sink& sink);
  LogScope(const LogScope&) = delete;
  ~LogScope();

 private:
  const Sink* earlier_;
};

}  // namespace tenon
