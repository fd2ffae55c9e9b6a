// tenon-opt: mlir-opt with Tenon's dialect and passes. It reads IR, or builds it from a `.tn` source.
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/InitLLVM.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/ToolOutputFile.h>
#include <mlir/Pass/Pass.h>
#include <mlir/Pass/PassManager.h>
#include <mlir/Pass/PassRegistry.h>
#include <mlir/Support/FileUtilities.h>
#include <mlir/Tools/mlir-opt/MlirOptMain.h>

#include "compiler/frontend/elaborate.h"
#include "compiler/frontend/entry.h"
#include "compiler/passes/passes.h"
#include "dialect/dialect.h"
#include "runtime/library.h"

namespace tenon {
namespace {

namespace cl = llvm::cl;

cl::opt<std::string> entry("entry", cl::desc("The kernel or motif of a .tn input"));
cl::list<std::string> choices("instance", cl::CommaSeparated,
                              cl::desc("Its types and tuning values, as E=f16,WARPS=1"));

// Checks what was chosen against the lists, and takes the first listed choice for the rest.
void complete(Instance& instance, const Signature& signature) {
  for (const auto& [name, type] : instance.types) {
    const TypeParameter* parameter = signature.findTypeParameter(name);
    if (parameter == nullptr) failUsage("--instance: '", name, "' is no type parameter of ", instance.kernel);
    if (!llvm::is_contained(parameter->choices, type))
      failUsage("--instance: ", name, " can be ", join(parameter->choices), ", not ", type);
  }
  for (const auto& [name, value] : instance.tuning) {
    if (!signature.hasTuning(name)) failUsage("--instance: '", name, "' is no tuning value of ", instance.kernel);
  }
  const std::vector<Values> tunings = signature.listTunings(instance.tuning);
  if (tunings.empty()) failUsage("--instance: ", instance.spelling(), " is no tuning that the kernel lists");
  instance.tuning = tunings.front();
  instance.types.merge(signature.listTypes().front());
}

std::string elaborateToText(Sources& sources, const std::string& path) {
  Program program(sources);
  program.load(path);
  if (entry.empty()) failUsage("name the kernel or motif of ", path, " with --entry");
  Instance instance{entry};
  for (const llvm::StringRef choice : choices) {
    const auto [name, value] = choice.split('=');
    if (int64_t number = 0; !value.getAsInteger(10, number)) {
      instance.tuning[name.str()] = number;
    } else if (program.storageOf(value.str())) {
      instance.types[name.str()] = value;
    } else {
      failUsage("'", value.str(), "' is no type or integer");
    }
  }
  const Signature signature = signatureOf(program, program.entry(entry), instance.tuning);
  complete(instance, signature);
  mlir::MLIRContext context(ir::makeRegistry());
  context.loadAllAvailableDialects();
  std::string text;
  llvm::raw_string_ostream stream(text);
  elaborate(context, program, instance)->print(stream, mlir::OpPrintingFlags().enableDebugInfo());
  return text;
}

int optimize(int argc, char** argv) {
  for (const auto create :
       {createOverlayPass, createJoinClustersPass, createSplitRolesPass, createLowerIntsPass, createPassAlignmentsPass,
        createSwizzlePass, createSimplifyPass, createHoistPass, createLayOutPass})
    mlir::registerPass(create);
  mlir::registerPass([] { return createBindPass(); });
  mlir::registerPass([] { return createLowerTilesPass(); });
  const mlir::PassPipelineRegistration<> inliner("tenon-inline", "Inline every motif", addInlinePipeline);
  mlir::DialectRegistry registry = ir::makeRegistry();
  const auto [inputPath, outputPath] = mlir::registerAndParseCLIOptions(argc, argv, "Tenon's pass driver", registry);

  Sources sources;
  try {
    sources = Sources(builtinLibrary());
    const bool isSource = llvm::StringRef(inputPath).ends_with(".tn");
    if (!isSource && (!entry.empty() || !choices.empty())) failUsage("--entry and --instance need a .tn input");
    std::string problem;
    std::unique_ptr<llvm::MemoryBuffer> input =
        isSource ? llvm::MemoryBuffer::getMemBufferCopy(elaborateToText(sources, inputPath))
                 : mlir::openInputFile(inputPath, &problem);
    const std::unique_ptr<llvm::ToolOutputFile> output = input ? mlir::openOutputFile(outputPath, &problem) : nullptr;
    if (!output) failUsage(problem);
    if (mlir::failed(mlir::MlirOptMain(output->os(), std::move(input), registry,
                                       mlir::MlirOptMainConfig::createFromCLOptions())))
      return 1;
    output->keep();
    return 0;
  } catch (const Error& error) {
    llvm::errs() << sources.render(error.diagnostic());
    return error.diagnostic().rule == Rule::Usage ? 2 : 1;
  }
}

}  // namespace
}  // namespace tenon

int main(int argc, char** argv) {
  const llvm::InitLLVM init(argc, argv);
  return tenon::optimize(argc, argv);
}
