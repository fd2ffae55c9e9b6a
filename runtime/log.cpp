// The one file that includes spdlog, whose headers are slow to compile.
#include "runtime/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace tenon {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance("tenon");
  return instance;
}

}  // namespace

void logDebug(std::string_view message) { logger().debug(message); }

void logWarning(std::string_view message) { logger().warn(message); }

void logToStandardError() {
  logger().sinks() = {std::make_shared<spdlog::sinks::stderr_sink_mt>()};
  logger().set_level(spdlog::level::debug);
}

}  // namespace tenon
