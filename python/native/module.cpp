// `tenon._native`. tenon/_native.pyi has its types.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/native/caller.h"

namespace nb = nanobind;
using tenon::python::BoundContext;
using tenon::python::Caller;

NB_MODULE(_native, module) {
  // A GPU's context lives on past the interpreter, on purpose.
  nb::set_leak_warnings(false);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const tenon::Exception& error) {
      tenon::python::raise(error);
    }
  });
  module.attr("version") = tenon_version();

  nb::class_<BoundContext>(module, "Context")
      .def(nb::init<int, bool>())
      .def("load",
           [](BoundContext& context, const nb::bytes& path) { return context.load({path.c_str(), path.size()}); })
      .def("copy_loads", &BoundContext::copyLoads)
      .def("ops", &BoundContext::ops)
      .def("describe", &BoundContext::describe)
      .def("infer_shape", &BoundContext::inferShape)
      .def("bytes_of", &BoundContext::bytesOf);
  nb::class_<Caller>(module, "Caller").def(nb::init<std::string, const nb::list&>()).def("call", &Caller::call);
}
