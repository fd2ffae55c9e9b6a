// Lays out panels, axes and a legend as SVG. All lengths are in pixels.
#include "tools/bench/plot.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iomanip>
#include <sstream>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/raw_ostream.h>

namespace tenon {
namespace {

constexpr int kColumns = 3;
constexpr int kPlotWidth = 260;
constexpr int kPlotHeight = 210;
constexpr int kLeft = 44;   // of each plot, for its ratios
constexpr int kAbove = 34;  // for its format
constexpr int kBelow = 26;  // for its token counts
constexpr int kCellWidth = kLeft + kPlotWidth + 16;
constexpr int kCellHeight = kAbove + kPlotHeight + kBelow;
constexpr int kLineHeight = 20;
constexpr int kLegendWidth = 160;

// Okabe and Ito's colours, which stay apart for the colour-blind.
constexpr std::array kColours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"};

std::string escaped(const std::string& text) {
  std::string result;
  llvm::raw_string_ostream stream(result);
  llvm::printHTMLEscaped(text, stream);
  return result;
}

// From one power of two to a greater one.
struct Axis {
  int low = 0;
  int high = 1;

  void include(double value) {
    low = std::min(low, static_cast<int>(std::floor(std::log2(value))));
    high = std::max(high, static_cast<int>(std::ceil(std::log2(value))));
  }
  double share(double value) const { return (std::log2(value) - low) / (high - low); }
};

class Drawing {
 public:
  Drawing(std::span<const Panel> panels, const std::string& title) {
    for (const Panel& panel : panels) {
      for (const Curve& curve : panel.curves) {
        if (!llvm::is_contained(labels_, curve.label)) labels_.push_back(curve.label);
        for (const auto& [t, ratio] : curve.ratios) {
          tokens_.include(static_cast<double>(t));
          ratios_.include(std::clamp(ratio, 1e-3, 1e6));
        }
      }
    }
    const auto count = static_cast<int>(panels.size());
    const int width = std::clamp(count, 2, kColumns) * kCellWidth;
    const int perLine = (width - kLeft) / kLegendWidth;
    const int top = kLineHeight * (2 + (static_cast<int>(labels_.size()) - 1) / perLine) + 8;
    const int height = top + (count + kColumns - 1) / kColumns * kCellHeight;
    svg_ << std::fixed << std::setprecision(1) << "<svg xmlns='http://www.w3.org/2000/svg' width='" << width
         << "' height='" << height << "' font-family='sans-serif' font-size='11'>\n"
         << "<rect width='100%' height='100%' fill='white'/>\n";
    write(kLeft, kLineHeight, "font-size='14'", title);
    for (int i = 0; i < std::ssize(labels_); ++i) {
      const int x = kLeft + i % perLine * kLegendWidth;
      const int y = kLineHeight * (2 + i / perLine);
      svg_ << "<path d='M" << x << " " << y - 4 << "h20' " << strokeOf(labels_[i]) << "/>\n";
      write(x + 26, y, "", labels_[i]);
    }
    for (int i = 0; i < count; ++i) {
      svg_ << "<g transform='translate(" << i % kColumns * kCellWidth + kLeft << " "
           << top + i / kColumns * kCellHeight + kAbove << ")'>\n";
      drawAxes();
      write(0, -8, "font-size='13' font-weight='bold'", panels[i].format);
      for (const Curve& curve : llvm::reverse(panels[i].curves)) drawCurve(curve);
      svg_ << "</g>\n";
    }
    svg_ << "</svg>\n";
  }

  std::string text() const { return svg_.str(); }

 private:
  double xOf(double t) const { return kPlotWidth * tokens_.share(t); }
  double yOf(double ratio) const { return kPlotHeight * (1 - ratios_.share(ratio)); }

  const char* colourOf(const std::string& label) const {
    return kColours[(llvm::find(labels_, label) - labels_.begin()) % kColours.size()];
  }

  std::string strokeOf(const std::string& label) const {
    return std::string("fill='none' stroke='") + colourOf(label) +
           (label.starts_with(kOwnPeer) ? "' stroke-width='2.5'" : "' stroke-width='1.3'");
  }

  void write(double x, double y, const char* style, const std::string& text) {
    svg_ << "<text x='" << x << "' y='" << y << "' " << style << ">" << escaped(text) << "</text>\n";
  }

  void drawAxes() {
    const auto label = [](int power) {
      return power < 0 ? "1/" + std::to_string(uint64_t{1} << -power) : std::to_string(uint64_t{1} << power);
    };
    for (int power = tokens_.low; power <= tokens_.high; ++power) {
      const double x = xOf(std::ldexp(1, power));
      svg_ << "<path d='M" << x << " 0v" << kPlotHeight << "' stroke='#e4e4e4'/>\n";
      write(x, kPlotHeight + 15, "text-anchor='middle'", label(power));
    }
    for (int power = ratios_.low; power <= ratios_.high; ++power) {
      const double y = yOf(std::ldexp(1, power));
      svg_ << "<path d='M0 " << y << "h" << kPlotWidth << "' stroke='" << (power == 0 ? "#555" : "#e4e4e4") << "'/>\n";
      write(-6, y + 4, "text-anchor='end'", label(power) + "×");
    }
  }

  void drawCurve(const Curve& curve) {
    svg_ << "<polyline points='";
    for (const auto& [t, ratio] : curve.ratios) svg_ << xOf(static_cast<double>(t)) << "," << yOf(ratio) << " ";
    svg_ << "' " << strokeOf(curve.label) << "/>\n";
    for (const auto& [t, ratio] : curve.ratios) {
      svg_ << "<circle cx='" << xOf(static_cast<double>(t)) << "' cy='" << yOf(ratio) << "' r='2.2' fill='"
           << colourOf(curve.label) << "'/>\n";
    }
  }

  std::vector<std::string> labels_;
  Axis tokens_;
  Axis ratios_;
  std::ostringstream svg_;
};

}  // namespace

std::string drawSvg(std::span<const Panel> panels, const std::string& title) { return Drawing(panels, title).text(); }

}  // namespace tenon
