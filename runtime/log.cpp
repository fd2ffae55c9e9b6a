// The one file that includes spdlog, whose headers are slow to compile.
#include "runtime/log.h"

#include <utility>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace tenon {
namespace {

thread_local const LogScope::Sink* scoped = nullptr;

spdlog::logger& logger() {
  static spdlog::logger instance("tenon");
  return instance;
}

}  // namespace

void logDebug(std::string_view message) { scoped != nullptr ? (*scoped)(false, message) : logger().debug(message); }

void logWarning(std::string_view message) { scoped != nullptr ? (*scoped)(true, message) : logger().warn(message); }

LogScope::LogScope(const Sink& sink) : earlier_(std::exchange(scoped, &sink)) {}

LogScope::~LogScope() { scoped = earlier_; }

void logToStandardError() {
  logger().sinks() = {std::make_shared<spdlog::sinks::stderr_sink_mt>()};
  logger().set_level(spdlog::level::debug);
}

}  // namespace tenon
