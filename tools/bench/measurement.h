// One timed call, and the CSV files that hold such results.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "contracts/signature.h"

namespace tenon {

// The peers under which Tenon's own times stand, on weights as stored and as packed.
inline constexpr std::string_view kOwnPeer = "tenon";
inline constexpr std::string_view kOwnPackedPeer = "tenon-packed";

// A file without the column `version` is of version 1.
inline constexpr int64_t kCsvVersion = 1;

// A row. Files of peers end after `us`.
struct Measurement {
  enum class Status : uint8_t {
    Ok,
    Rough,    // so far behind the best that it was timed briefly and not checked
    Wrong,    // its result failed the check
    Failed,   // it could not be compiled or launched
    Refused,  // no route takes the request
  };

  std::string gpu = {};
  std::string peer = {};
  std::string format = {};  // as stored
  int64_t n = 0;
  int64_t k = 0;
  int64_t t = 0;
  int64_t weightBytes = 0;  // as stored; of experts, only those that the tokens choose
  double us = 0;
  double floorUs = 0;
  std::string kernel = {};
  Values tuning = {};
  int64_t registers = 0;
  int64_t spillBytes = 0;
  double compileMs = 0;
  std::optional<double> error = {};  // relative, if it was checked
  bool isTaken = true;               // by the routes, and not only tried
  Status status = Status::Ok;
  int64_t version = kCsvVersion;
  std::string op = {};
  Values dimensions = {};    // those that the sweep does not vary
  std::string varied = "T";  // the one whose value `t` is

  bool isOwn() const { return peer == kOwnPeer || peer == kOwnPackedPeer; }
  bool isGood() const { return status == Status::Ok && us > 0; }
  // Rows that agree in this differ only in T and in the candidate.
  auto weights() const { return std::tuple(peer, format, n, k); }
  // `mul_mat_mma<CHUNK=512, TOKENS=8>`
  std::string candidate() const { return Instance{kernel, {}, tuning}.spelling(); }
};

std::string_view nameOf(Measurement::Status status);

// Each ends its line.
std::string csvHeader();
std::string toCsv(const Measurement& row);

// Columns are found by the header's names, and unknown ones are passed over. `name` stands for the file in errors.
std::vector<Measurement> parseCsv(std::string_view text, const std::string& name);
std::vector<Measurement> readCsv(const std::string& path);

}  // namespace tenon
