// The commands. Each prints its own result, and throws `Error` for what stops it.
#pragma once

#include "tools/cli/options.h"
#include "tools/cli/report.h"

namespace tenon::cli {

Exit run(const Options& options, Report& report);
Exit explain(const Options& options, Report& report);
Exit compile(const Options& options, Report& report);
Exit bench(const Options& options, Report& report);
// `bench` over lists of formats, shapes or token counts.
Exit benchSweep(const Options& given, Report& report);
Exit tune(const Options& given, Report& report);
Exit lint(const Options& options, Report& report);
// `lint` with `--suggest`, `--fix` or `--unsafe-fixes`.
Exit suggest(const Options& options, Report& report);
Exit diff(const Options& options, Report& report);
Exit sweep(const Options& options, Report& report);
Exit place(const Options& options, Report& report);
Exit precompile(const Options& options, Report& report);
Exit listCache(const Options& options, Report& report);
Exit clearCache(const Options& options, Report& report);

}  // namespace tenon::cli
