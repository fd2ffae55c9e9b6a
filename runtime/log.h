// The runtime's log. It is silent until a program asks for it.
#pragma once

#include <string_view>

namespace tenon {

void logDebug(std::string_view message);
void logWarning(std::string_view message);
void logToStandardError();

}  // namespace tenon
