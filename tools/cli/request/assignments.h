// The NAME=VALUE lists of the command line.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "contracts/element.h"
#include "contracts/signature.h"

namespace tenon::cli {

// A name's last value stands.
using Assignments = std::map<std::string, std::string>;

Assignments parseAssignments(const char* option, const std::vector<std::string>& items);

// Fails on a name that is not one of `known`, which are `what`.
void expectNames(const char* option, const Assignments& assignments, const std::vector<std::string>& known,
                 const std::string& what);

std::optional<int64_t> toInteger(const std::string& text);
int64_t parseInteger(const std::string& name, const std::string& text);
// The word that a launch passes for a scalar parameter of `type`.
int64_t parseScalar(const std::string& name, const std::string& text, const std::string& type);

// `ROWS=16, WARPS=4`
std::string spellValues(const Values& values);

}  // namespace tenon::cli
