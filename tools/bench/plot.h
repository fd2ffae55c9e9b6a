// Draws time ÷ floor against T.
#pragma once

#include "tools/bench/curves.h"

namespace tenon {

// An SVG document with the panels side by side, all on the same logarithmic axes. There must be a panel with a point.
std::string drawSvg(std::span<const Panel> panels, const std::string& title);

}  // namespace tenon
