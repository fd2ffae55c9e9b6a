// Parses the command line, and turns errors into exit statuses.
#include <iostream>

#include <CLI/CLI.hpp>

#include "contracts/device.h"
#include "runtime/log.h"
#include "tools/cli/commands/commands.h"

namespace tenon::cli {
namespace {

using Command = Exit (*)(const Options&, Report&);

// CLI11 would wrap a negative number around.
std::string checkSeed(const std::string& text) {
  uint64_t seed = 0;
  return llvm::StringRef(text).getAsInteger(0, seed) ? concat("'", text, "' is no integer from 0 to ", UINT64_MAX) : "";
}

Exit lintOrSuggest(const Options& options, Report& report) {
  return options.suggest || options.fix || options.unsafeFixes ? suggest(options, report) : lint(options, report);
}

Exit benchOneOrMany(const Options& options, Report& report) {
  const bool isSweep = !options.formats.empty() || !options.shapes.empty() || !options.tokens.empty() ||
                       !options.fromFiles.empty() || !options.peerFiles.empty() || !options.csvFile.empty() ||
                       !options.svgFile.empty() || !options.vary.empty();
  return isSweep ? benchSweep(options, report) : bench(options, report);
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "tenon " TENON_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer("Exit status: 0 done, 1 a finding, 2 wrong usage or an unreadable file, 3 refused by a contract.");

    CLI::App* command = addRequest("run", "Compile and run a kernel, a motif or an op", run);
    addDevice(command);
    command->add_flag("--check", options_.check, "Compare the outputs with the op's reference");
    addList(command, "--out", options_.outputs, "y=FILE.npy", "Save an output")->delimiter('\0');

    addDevice(addRequest("explain", "Show the route that a request takes, or its refusal", explain));

    command = addRequest("compile", "Write out a specialized kernel; needs no GPU", compile);
    addChoice(command, "--emit", options_.emit, {"mlir", "cuda", "ptx", "cubin"}, "What to write (default: cuda)");
    addOne(command, "-o,--output", options_.outputFile, "FILE", "Where to write it (default: standard output)");
    command->add_flag("--report", options_.report, "Show each launch's registers, spills, shared memory and occupancy");

    command = addRequest("bench", "Time an op on the GPU, beside the time of only reading its weights", benchOneOrMany);
    addDevice(command);
    command->add_flag("--check", options_.check, "Also compare the result with the FP64 reference");
    command->add_flag("--every-tuning", options_.everyTuning, "Also time each other route and tuning that accepts it");
    addSurvey(command, "Sum up and draw these results instead; needs no GPU");
    addOne(command, "--svg", options_.svgFile, "FILE", "Draw time / floor against T, in a panel for each format");
    addList(command, "--peers", options_.peerFiles, "CSV", "Other libraries' times, for the table and the drawing");

    command = add("tune", "Time every kernel and tuning for some shapes, and write a route file for this GPU", tune);
    command->add_option("file", options_.file, "A .yaml route file")->type_name("FILE");
    addOne(command, "--op", options_.op, "OP", "A built-in op (default: mul_mat)");
    addOne(command, "-o,--output", options_.outputFile, "FILE.yaml", "The route file to write")->required();
    addUses(command);
    addSurvey(command, "Choose from these results instead; needs no GPU");
    addOne(command, "--model", options_.modelFile, "FILE.gguf", "Each format and shape of this file's matrices")
        ->excludes("--formats", "--shapes", "--from");
    addList(command, "--type", options_.types, "x=f16", "Types, by operand or by type parameter");
    command->add_flag("--packed", options_.packed, "Tune for packed weights");
    addOne(command, "--entry", options_.entry, "NAME", "Try only this kernel");
    addList(command, "--set", options_.set, "WARPS=4",
            "Dimensions and scalars; of tuning values, the only ones to try");
    addList(command, "--fill", options_.fills, "valid=512", "An input whose values are all the same");
    addOne(command, "--arch", options_.arch, "sm_90", "With --from, that of the GPU (default: sm_90)");

    command = add("sweep", "Run and check requests drawn from the boundaries of contracts and routes", sweep);
    command->add_option("file", options_.file, "A .yaml route file or a .tn source")->type_name("FILE");
    addOne(command, "--op", options_.op, "OP", "A built-in op (default: all of them)");
    addOne(command, "--entry", options_.entry, "NAME", "The kernel of a source; of an op, the kernel to force");
    addOne(command, "--cases", options_.cases, "N", "How many requests to run (default: 200)")
        ->check(CLI::Range(0, 1'000'000));
    addOne(command, "--seed", options_.seed, "N", "The seed of requests and inputs (default: 0)")->check(checkSeed);
    addList(command, "--type", options_.types, "w=q4_0,x=f32", "Only these types, by operand or by type parameter");
    addTarget(command);
    addOne(command, "--witness", options_.witnessFile, "FILE", "Record each case with a hash of its outputs");
    addOne(command, "--against", options_.againstFile, "FILE",
           "Run the cases of such a file, and list those that moved")
        ->excludes("--cases", "--seed", "--type");
    addInvariance(command);
    addUses(command);
    addDevice(command);

    command =
        add("place", "List each matrix product of a model with its route or its refusal; judges no other op", place);
    command->add_option("model", options_.modelFile, "A GGUF file, or any part of a split one")
        ->required()
        ->type_name("MODEL.gguf");
    addOne(command, "--op", options_.op, "OP", "A built-in op (default: mul_mat)");
    addList(command, "--type", options_.types, "x=f16", "Types of the other operands");
    command->add_flag("--packed", options_.packed, "Pack the weights whose type has a packed form");
    addTarget(command);
    addInvariance(command);
    addModel(command, "Values of T, and ranges of them (default: 1,512)");

    command =
        addRequest("precompile", "Put the kernels of a request or of a model in the cache; needs no GPU", precompile);
    command->get_option("file")->description("A .tn source, a .yaml route file or a GGUF model");
    addModel(command, "Values of T, and ranges of them (default for a model: all up to 4096, then powers of two)");

    command = app_.add_subcommand("cache", "Show or empty the cache of kernels and proofs")->require_subcommand(1);
    add("list", "List the cached kernels, the last used first", listCache, {"text", "json"}, command);
    add("clear", "Remove all cached kernels and proofs", clearCache, {"text", "json"}, command);

    add("diff", "Show the requests that an edit newly admits, refuses or reroutes", diff)
        ->add_option("paths", options_.paths, "The old and the new route file, .tn file or folder")
        ->required()
        ->expected(2)
        ->type_name("PATH");

    command = add("lint", "Prove sources and route files safe for every shape that their contracts allow",
                  lintOrSuggest, {"text", "json", "sarif"});
    command->add_flag("--report", options_.report, "List what is proved, what is only tested and what is trusted");
    command->add_flag("--suggest", options_.suggest, "Print the weakest contracts under which the code is proved");
    command->add_flag("--no-cache", options_.noCache, "Neither read nor write the proofs of other runs");
    command->add_flag("--fix", options_.fix, "Write them, but no looser size or divisor that no reference has checked");
    command->add_flag("--unsafe-fixes", options_.unsafeFixes, "Write all of them, although values may then be wrong");
    command->add_option("paths", options_.paths, ".tn and .yaml files, or folders of them")
        ->required()
        ->type_name("PATH");
  }

  int execute(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : static_cast<int>(Exit::Usage);
    }
    if (command_ == nullptr) {
      std::cerr << app_.help();
      return static_cast<int>(Exit::Usage);
    }
    const bool isJson = options_.format == "json";
    std::span<const EmbeddedFile> library;
    try {
      library = builtinLibrary();
    } catch (const Error& error) {
      return static_cast<int>(Report(isJson).error(error.diagnostic()));
    }
    Report report(isJson, library);
    Exit status = Exit::Done;
    try {
      status = command_(options_, report);
    } catch (const Error& error) {
      status = report.error(error.diagnostic());
    } catch (const std::bad_alloc&) {
      status = report.error({.location = {}, .message = "out of memory"});
    }
    if (!std::cout.flush())
      status = Report(false).error({.location = {}, .message = "cannot write to standard output"});
    return static_cast<int>(status);
  }

 private:
  template <class Target>
  static CLI::Option* addOne(CLI::App* command, const char* name, Target& target, const char* shape, const char* help) {
    return command->add_option(name, target, help)
        ->type_name(shape)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  }

  static void addChoice(CLI::App* command, const char* name, std::string& target,
                        const std::vector<std::string>& choices, const char* help) {
    addOne(command, name, target, "", help)->transform(CLI::IsMember(choices, CLI::ignore_case));
  }

  static CLI::Option* addList(CLI::App* command, const char* name, std::vector<std::string>& target, const char* shape,
                              const char* help) {
    return command->add_option(name, target, help)->type_name(shape)->allow_extra_args(false)->delimiter(',');
  }

  CLI::App* add(const char* name, const char* help, Command function,
                const std::vector<std::string>& formats = {"text", "json"}, CLI::App* parent = nullptr) {
    CLI::App* command = (parent != nullptr ? *parent : app_).add_subcommand(name, help);
    command->callback([this, function] { command_ = function; });
    addChoice(command, "--format", options_.format, formats, "How to print the result (default: text)");
    command->add_flag_callback("-v,--verbose", logToStandardError, "Log each compilation to standard error");
    return command;
  }

  CLI::App* addRequest(const char* name, const char* help, Command function) {
    CLI::App* command = add(name, help, function);
    command->add_option("file", options_.file, "A .tn source or a .yaml route file")->type_name("FILE");
    addOne(command, "--op", options_.op, "OP", "A built-in op, such as mul_mat");
    addOne(command, "--entry", options_.entry, "NAME", "The kernel or motif to run; of an op, the kernel to force");
    addList(command, "--set", options_.set, "N=512,K=92", "Dimensions, scalar parameters and tuning values");
    addList(command, "--type", options_.types, "w=q4_0,x=f32", "Types, by operand or by type parameter");
    command->add_flag("--packed", options_.packed, "Pack the weights first: each operand of the type W gets W_packed");
    addList(command, "--in", options_.inputs, "w=FILE",
            "An input: FILE.npy, FILE.npz:ARRAY or MODEL.gguf:TENSOR (default: random)")
        ->delimiter('\0');
    addList(command, "--fill", options_.fills, "ids=7", "An input whose values are all the same");
    addList(command, "--stride", options_.strides, "x=128", "The stride of the second-last axis, in values");
    addList(command, "--offset", options_.offsets, "x=1", "The base's distance from a 256-byte boundary, in values");
    addOne(command, "--seed", options_.seed, "N", "The seed of random inputs (default: 0)")->check(checkSeed);
    addTarget(command);
    addInvariance(command);
    addUses(command);
    return command;
  }

  void addTarget(CLI::App* command) {
    addOne(command, "--arch", options_.arch, "sm_90", "The architecture (default: the GPU's, else sm_90)");
    addOne(command, "--multiprocessors", options_.multiprocessors, "N",
           "How many routes and kernels reckon with (default: the GPU's, else 132)")
        ->check(CLI::Range(1, kMaxMultiprocessors));
  }

  void addUses(CLI::App* command) {
    addList(command, "--use", options_.uses, "FILE.tn",
            "A further source, such as one that adds your format to the library's")
        ->delimiter('\0');
  }

  void addInvariance(CLI::App* command) {
    command->add_flag("--batch-invariant", options_.batchInvariant,
                      "Take routes that give a token the same bits in every batch of up to 16");
  }

  void addModel(CLI::App* command, const char* tokensHelp) {
    addList(command, "--tokens", options_.tokens, "1-4,16", tokensHelp);
    addOne(command, "--routes", options_.routesFile, "FILE.yaml", "For a model: a route file, in place of --op")
        ->excludes("--op");
    command->add_flag("--strict", options_.strict,
                      "Exit with 3 if a matrix product is refused; other ops do not count");
  }

  void addSurvey(CLI::App* command, const char* fromHelp) {
    addList(command, "--formats", options_.formats, "q4_0,q6_K", "Formats of the weights");
    addList(command, "--shapes", options_.shapes, "NxK", "Shapes of the weights; 'baseline' is five (the default)");
    addList(command, "--tokens", options_.tokens, "1-4,16", "Numbers of tokens, and ranges of them");
    addOne(command, "--vary", options_.vary, "S=512..32768", "Another dimension in place of the tokens; '..' doubles")
        ->excludes("--tokens");
    command->add_flag("--no-overlap", options_.noOverlap, "Let no launch start before the previous one has ended");
    addOne(command, "--csv", options_.csvFile, "FILE", "Write a row for each candidate that is timed");
    addList(command, "--from", options_.fromFiles, "CSV", fromHelp)
        ->excludes("--formats", "--shapes", "--tokens", "--vary", "--csv");
  }

  void addDevice(CLI::App* command) {
    addChoice(command, "--device", options_.device, {"cuda", "sim"}, "Where to run (default: the GPU if there is one)");
  }

  CLI::App app_{"Tenon: a JIT compiler for GPU kernels with shape contracts", "tenon"};
  Options options_;
  Command command_ = nullptr;
};

}  // namespace
}  // namespace tenon::cli

int main(int argc, char** argv) { return tenon::cli::CommandLine().execute(argc, argv); }
