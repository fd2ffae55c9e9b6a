// Routes a request at every smaller value of its varying dimensions, and collects the distinct kernels.
#include "api/plan.h"

#include <unordered_set>

#include <llvm/ADT/StringRef.h>

#include "dispatcher/optional_axis.h"

namespace tenon::api {
namespace {

constexpr int64_t kMaxPlannedRequests = int64_t{1} << 20;
// Longer than any wait, and short enough for the clock's 64 bits of nanoseconds.
constexpr int64_t kMaxWaitMilliseconds = int64_t{1} << 40;

// A copy of a supported request, whose varying extents count down.
class Shrinking {
 public:
  Shrinking(const Op& op, const TensorList& tensors, llvm::StringRef varying) : shapes_(tensors.size()) {
    for (size_t i = 0; i < tensors.size(); ++i) {
      tenon_tensor& copy = tensors_.emplace_back(tensors[i]);
      shapes_[i].assign(copy.shape, copy.shape + copy.ndim);
      copy.size = sizeof copy;
      copy.shape = shapes_[i].data();
    }
    llvm::SmallVector<llvm::StringRef> names;
    varying.trim().split(names, ',', /*MaxSplit=*/-1, /*KeepEmpty=*/false);
    int64_t requests = 1;
    for (const llvm::StringRef name : names) {
      const Axes& axes = dimensions_.emplace_back(findAxes(op, name.trim().str()));
      if (std::ranges::count(dimensions_, axes.extents, &Axes::extents) > 1)
        invalid("'", name.trim().str(), "' varies twice");
      requests *= std::max<int64_t>(axes.most, 1);
      if (requests > kMaxPlannedRequests)
        invalid("varying ", varying.str(), " makes more than the limit of ", kMaxPlannedRequests, " requests");
    }
  }

  TensorList tensors() const { return {tensors_.data(), tensors_.size()}; }

  // False once all are at 0.
  bool next() {
    for (const auto& [extents, most] : dimensions_) {
      const bool wraps = *extents.front() == 0;
      for (int64_t* extent : extents) *extent = wraps ? most : *extent - 1;
      if (!wraps) return true;
    }
    return false;
  }

 private:
  struct Axes {
    std::vector<int64_t*> extents;
    int64_t most = 0;
  };

  Axes findAxes(const Op& op, const std::string& name) {
    const Signature& signature = op.interface();
    if (!signature.hasDimension(name))
      invalid("'", name, "' is no dimension of ", op.name(), ", which has ",
              join(signature.dimensions, ", ", &Dimension::name));
    Axes axes;
    for (size_t i = 0; i < shapes_.size(); ++i) {
      const std::vector<Expr>& written = signature.parameters[i].shape;
      for (size_t axis = 0; axis < written.size(); ++axis) {
        if (!mentions(written[axis], name)) continue;
        if (!written[axis].isName()) {
          invalid("'", name, "' cannot vary, since ", signature.parameters[i].name, " has an extent of ",
                  print(written[axis]), "; make a plan for each value");
        }
        const size_t omitted = omittedAxis(signature.parameters[i], static_cast<int>(shapes_[i].size()));
        if (axis == omitted)
          invalid("'", name, "' cannot vary, since ", signature.parameters[i].name, " leaves it out");
        const bool comesBefore = omitted < written.size() && axis < omitted;
        const size_t at = comesBefore ? axis : shapes_[i].size() + axis - written.size();
        axes.most = *axes.extents.emplace_back(&shapes_[i][at]);
      }
    }
    if (axes.extents.empty()) invalid("'", name, "' cannot vary, since the request leaves out its operand");
    return axes;
  }

  std::vector<tenon_tensor> tensors_;
  std::vector<std::vector<int64_t>> shapes_;
  std::vector<Axes> dimensions_;
};

}  // namespace

Plan::Plan(std::shared_ptr<Context> context, TypedOp& typed, const TensorList& tensors,
           const tenon_plan_options& options)
    : context_(std::move(context)), typed_(typed) {
  Routed routed;
  typed.route(tensors, /*isForLaunch=*/false, /*wantsReasons=*/true, routed);
  Shrinking request(typed.op(), tensors, options.varying);
  std::unordered_set<RouteKey, RouteKey::Hash> seen;
  do {
    try {
      if (!typed.tryRoute(request.tensors(), /*isForLaunch=*/false, routed)) continue;
    } catch (const Problem& problem) {
      if (problem.status != TENON_REFUSED) throw;
      continue;
    }
    if (routed.choice.launchesNothing()) continue;
    workspaceBytes_ = std::max<uint64_t>(workspaceBytes_, routed.choice.workspaceBytes);
    if (seen.insert(routed.key).second) wanted_.push_back(typed.wantedBy(routed));
  } while (request.next());

  if ((options.flags & TENON_PLAN_BACKGROUND) != 0) {
    jobs_ = typed.startLoading(typed.listMissing(wanted_));
  } else {
    typed.prepare(wanted_);
  }
}

void Plan::wait(int64_t milliseconds) const {
  std::optional<std::chrono::milliseconds> limit;
  if (milliseconds >= 0 && milliseconds < kMaxWaitMilliseconds) limit.emplace(milliseconds);
  if (!context_->environment().workers.wait(jobs_, limit))
    throw Problem(TENON_NOT_READY, concat("the kernels of ", typed_.op().name(), " are still being compiled"));
  typed_.prepare(wanted_);
}

}  // namespace tenon::api
