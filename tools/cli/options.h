// The command line, as it was typed.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tenon::cli {

enum class Exit : uint8_t { Done = 0, Finding = 1, Usage = 2, Refused = 3 };

struct Options {
  std::string file;
  std::string op;
  std::string entry;
  std::vector<std::string> paths;  // of `lint` and `diff`

  std::vector<std::string> uses;

  // Each is NAME=VALUE.
  std::vector<std::string> set;
  std::vector<std::string> types;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> strides;
  std::vector<std::string> offsets;
  std::vector<std::string> fills;

  // Of `bench`, `tune`, `place` and `precompile`.
  std::vector<std::string> formats;
  std::vector<std::string> shapes;
  std::vector<std::string> tokens;
  std::string vary;
  std::vector<std::string> fromFiles;
  std::vector<std::string> peerFiles;
  std::string csvFile;
  std::string svgFile;
  std::string modelFile;
  std::string routesFile;

  // Of `sweep`.
  std::string witnessFile;
  std::string againstFile;

  uint64_t seed = 0;
  int cases = 200;  // of `sweep`
  bool check = false;
  bool packed = false;
  bool everyTuning = false;
  bool noOverlap = false;
  bool batchInvariant = false;
  bool report = false;
  bool suggest = false;
  bool fix = false;
  bool unsafeFixes = false;
  bool noCache = false;
  bool strict = false;
  std::string device;
  std::string arch;
  int multiprocessors = 0;  // 0 if it is not given
  std::string emit = "cuda";
  std::string outputFile;
  std::string format = "text";
};

}  // namespace tenon::cli
