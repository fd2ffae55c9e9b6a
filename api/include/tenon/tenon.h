/* Tenon's C API. docs/embedding.md has the rules for threads, lifetimes and versions.
 *
 * Any thread may call any function at any time, except on an object that is being destroyed. No function keeps a
 * pointer that it was given, bar the log's and the interrupt's.
 *
 * A struct that the caller allocates starts with `size`: set that to its sizeof, and zero what you do not use. */
#ifndef TENON_TENON_H
#define TENON_TENON_H

/* NOLINTBEGIN(modernize-*): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The library's version, as "0.1.0". */
const char* tenon_version(void);

/* ---- Errors ---- */

/* Later versions may add statuses. Treat any but TENON_OK as a failure. */
typedef int32_t tenon_status;
enum {
  TENON_OK = 0,
  TENON_REFUSED = 1,          /* no route takes the request; the error lists the predicates that failed */
  TENON_INVALID_ARGUMENT = 2, /* a malformed call: a null pointer, an unknown op, too small a workspace */
  TENON_BAD_SOURCE = 3,       /* a .tn or route file cannot be read, or has an error */
  TENON_COMPILE_FAILED = 4,   /* a kernel could not be compiled or loaded, as when NVRTC is missing */
  TENON_FROZEN = 5,           /* a kernel is not loaded, and the context is frozen */
  TENON_NOT_READY = 6,        /* tenon_plan_wait ran out of time */
  TENON_DEVICE_ERROR = 7,     /* there is no such GPU, or its driver refused a call */
  TENON_FAULT = 8,            /* the simulator caught a bad access, a race or the like */
  TENON_OUT_OF_MEMORY = 9,    /* on the host */
  TENON_INTERNAL_ERROR = 10,
  TENON_INTERRUPTED = 11 /* see tenon_set_interrupt */
};

/* The library allocates these three, and they live as long as their error. Only `type` and the links can be null. */
typedef struct tenon_value {
  const struct tenon_value* next;
  const char* name; /* "K", "stride(x, 0)" */
  const char* type; /* the value, if that is a type; else it is `integer` */
  int64_t integer;
} tenon_value;

typedef struct tenon_failure {
  const struct tenon_failure* next;
  const char* predicate; /* "multiple_of(K, 4)" */
  const tenon_value* values;
  const char* owner; /* the op, kernel or motif that states it; empty for a rule of all tensors */
  const char* file;
  int32_t line;
  int32_t column;
} tenon_failure;

typedef struct tenon_error {
  const char* message;           /* for people; it may have several lines */
  const tenon_failure* failures; /* at least one for TENON_REFUSED, and otherwise none */
  tenon_status status;
} tenon_error;

/* A function's last parameter may be null. If it is not, it receives null on success, and else an error to destroy. */
void tenon_error_destroy(tenon_error* error);

/* ---- Tensors ---- */

/* These have the values and the layouts of DLPack's DLDeviceType, DLDevice, DLDataTypeCode and DLDataType. */
enum { TENON_DEVICE_UNSTATED = 0, TENON_DEVICE_CPU = 1, TENON_DEVICE_CUDA = 2 };
typedef struct tenon_device {
  int32_t type;
  int32_t id;
} tenon_device;

enum {
  TENON_INT = 0,
  TENON_UINT = 1,
  TENON_FLOAT = 2,
  TENON_BFLOAT = 4,
  TENON_BOOL = 6,
  TENON_FLOAT8_E4M3FN = 10,
  TENON_FLOAT8_E5M2 = 12
};
typedef struct tenon_dtype {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
} tenon_dtype;

/* One parameter of an op. A scalar has no axes, and its `data` is on the host; an `int` is 64 bits wide. */
typedef struct tenon_tensor {
  size_t size;
  void* data;          /* null where nothing is launched: it then stands for a new allocation */
  tenon_device device; /* if stated, it must be one whose memory the context can use */
  int32_t ndim;
  tenon_dtype dtype;      /* read only if `format` is null */
  const int64_t* shape;   /* row-major; it counts values, also in a quantized format */
  const int64_t* strides; /* in values; null for a dense tensor */
  uint64_t byte_offset;
  const char* format; /* "q4_K", "q4_K_packed", or an element type such as "f16" */
} tenon_tensor;

/* ---- Contexts ---- */

/* Ops and their compiled kernels, for one GPU or for the simulator. */
typedef struct tenon_context tenon_context;

enum {
  TENON_SIMULATE = 1,        /* run on the CPU, on host memory, checking every access */
  TENON_BATCH_INVARIANT = 2, /* a token has the same bits in every batch of up to 16 */
  TENON_NO_CACHE = 4,        /* neither read nor write the disk cache */
  TENON_PRECOMPILE = 8       /* with no GPU: plans and launches put their kernels in the disk cache, and nothing runs */
};

enum { TENON_LOG_DEBUG = 0, TENON_LOG_WARNING = 1 };
/* Any thread may make the call, one at a time for a context, until that is destroyed. It must not call Tenon. */
typedef void (*tenon_log_function)(void* data, int32_t level, const char* message);

typedef struct tenon_context_options {
  size_t size;
  uint32_t flags;
  int32_t gpu; /* its CUDA ordinal */
  int32_t
      simulated_arch; /* with TENON_SIMULATE: 80, 86, 89, 90, 100 or 120; with TENON_PRECOMPILE, any from 80; 0 is 90 */
  int32_t compile_threads; /* 0 is one for each core */
  const char* cache_dir;   /* null is TENON_CACHE_DIR, or else the user's cache folder */
  uint64_t cache_bytes;    /* the bound on its size; 0 is the default */
  tenon_log_function log;
  void* log_data;
  int64_t multiprocessors; /* of the GPU that one of those two flags stands in for; 0 is 132 */
} tenon_context_options;

/* Null options are the defaults, on GPU 0. The context works in that GPU's primary CUDA context. */
tenon_status tenon_context_create(const tenon_context_options* options, tenon_context** context, tenon_error** error);

/* Its plans stay usable. The kernels are unloaded with the last of them: by then their launches must have ended, and
 * the graphs that hold them must not run again. */
void tenon_context_destroy(tenon_context* context);

/* Adds the op of a route file, such as the output of `tenon tune`, or each kernel of a .tn file as an op. It replaces
 * an op of the same name, except in existing plans. A `text` that is not null stands for the file, also in later loads.
 * A .tn file that adds formats to the library's sets gives them to the built-in ops. */
tenon_status tenon_load(tenon_context* context, const char* path, const char* text, tenon_error** error);

/* Repeats the loads of another context, with the files as they were then. It is how to serve one set of ops on
 * several devices. */
tenon_status tenon_copy_loads(tenon_context* context, tenon_context* source, tenon_error** error);

/* A launch in the simulator calls `function` on its own thread, about every 50 ms. If that gives other than 0, the
 * launch ends with TENON_INTERRUPTED, and its outputs hold anything. Null removes it. Call this before any launch has
 * begun. */
tenon_status tenon_set_interrupt(tenon_context* context, int32_t (*function)(void* data), void* data,
                                 tenon_error** error);

/* While `frozen` is not 0, a call that needs a kernel which is not loaded gives TENON_FROZEN, and names it. */
tenon_status tenon_freeze(tenon_context* context, int32_t frozen, tenon_error** error);

typedef struct tenon_counters {
  size_t size;
  uint64_t compilations;
  uint64_t compile_microseconds; /* to compile, read from the cache and load, summed over threads */
  uint64_t cache_hits;           /* kernels that came from the disk cache */
  uint64_t launch_hits;          /* launches that found their kernels ready */
  uint64_t launch_misses;        /* those that did not */
  uint64_t refusals;
} tenon_counters;

tenon_status tenon_read_counters(tenon_context* context, tenon_counters* counters, tenon_error** error);

/* The bytes that a dense tensor of this type and shape takes. It is how to learn the size of packed weights. */
tenon_status tenon_tensor_bytes(tenon_context* context, const tenon_tensor* tensor, uint64_t* bytes,
                                tenon_error** error);

/* ---- Signatures. The library allocates them, and they live as long as the context ---- */

enum {
  TENON_READ = 1,
  TENON_WRITTEN = 2,
  TENON_OPTIONAL = 4,   /* a request may end before it */
  TENON_STABLE = 8,     /* see TENON_LAUNCH_DEPENDENT */
  TENON_BATCHED = 16,   /* it has the request's batch axes */
  TENON_BROADCAST = 32, /* it may have batch axes whose extents divide the request's */
  TENON_DISTINCT = 64,  /* the caller promises that no entry of 0 or more stands twice */
  TENON_SORTED = 128    /* the caller promises that no entry is less than the one before */
};

typedef struct tenon_parameter {
  const char* name;
  const char* type;           /* as it is written: "f32", or a type parameter such as "W", which others may share */
  const char* const* types;   /* those that some route takes; a null pointer ends the list */
  const char* const* extents; /* "T", "NQ + NK"; `ndim` of them */
  int32_t ndim;               /* without batch axes; 0 for a scalar */
  uint32_t flags;
  double default_value; /* of an optional scalar */
  const char* in_place; /* of an input: the output that may have its address and layout, or null */
} tenon_parameter;

typedef struct tenon_signature {
  const char* name;
  const tenon_parameter* const* parameters; /* in the order of a request */
  size_t count;
  const char* tokens; /* the dimension that counts tokens, or null */
  const char* file;   /* its route file or source; those of the built-in ops start with "<tenon>/" */
  const char* doc;    /* the comments at the top of its route file and above its declaration, without their marks */
} tenon_signature;

/* The built-in ops and those that were loaded, in the order of their names. A null pointer ends the list. */
tenon_status tenon_list_ops(tenon_context* context, const char* const** names, tenon_error** error);

tenon_status tenon_describe_op(tenon_context* context, const char* op, const tenon_signature** signature,
                               tenon_error** error);

/* ---- Requests: an op's name, and an array with a tensor for each of its parameters, in their order ---- */

enum { TENON_MAX_SHAPE = 8 };

/* Works out the shape of `tensors[index]`, batch axes too, from the others; `shape` has room for TENON_MAX_SHAPE. A
 * view with `ndim` 0 has no shape yet, and a negative extent is not known. It reads no data but that of `int` scalars,
 * and does not say whether the request is supported. */
tenon_status tenon_infer_shape(tenon_context* context, const char* op, const tenon_tensor* tensors, size_t count,
                               size_t index, int64_t* shape, int32_t* ndim, tenon_error** error);

typedef struct tenon_route {
  size_t size;
  const char* kernels; /* their names, types and tunings, for people; it lives as long as the context */
  uint64_t workspace_bytes;
} tenon_route;

/* TENON_OK if the request is supported. It compiles nothing. `route` may be null. */
tenon_status tenon_supports(tenon_context* context, const char* op, const tenon_tensor* tensors, size_t count,
                            tenon_route* route, tenon_error** error);

/* An op with fixed types, and the kernels for some of its requests. */
typedef struct tenon_plan tenon_plan;

enum { TENON_PLAN_BACKGROUND = 1 /* return once the request is routed, and compile on other threads */ };

typedef struct tenon_plan_options {
  size_t size;
  uint64_t flags;
  const char* varying; /* dimensions, as "T" or "B,W": prepare all their smaller values too */
} tenon_plan_options;

/* Routes the request, and compiles its kernels. `options` may be null. */
tenon_status tenon_plan_create(tenon_context* context, const char* op, const tenon_tensor* tensors, size_t count,
                               const tenon_plan_options* options, tenon_plan** plan, tenon_error** error);

/* Its kernels stay in the context, so launches and graphs are not affected. */
void tenon_plan_destroy(tenon_plan* plan);

/* Waits for a plan that compiles in the background; it is prepared once this succeeds. A negative time has no limit. */
tenon_status tenon_plan_wait(const tenon_plan* plan, int64_t milliseconds, tenon_error** error);

/* The most that a prepared request needs. */
uint64_t tenon_plan_workspace_bytes(const tenon_plan* plan);

enum {
  /* Kernels may start before the stream's earlier work has ended. This promises that no such work writes a parameter
   * that they declare `stable`: in the built-in ops, the weights. */
  TENON_LAUNCH_DEPENDENT = 1
};

typedef struct tenon_launch_options {
  size_t size;
  uint64_t flags;
  void* stream;    /* a CUstream or cudaStream_t */
  void* workspace; /* on a multiple of 256 bytes; it need not be cleared */
  uint64_t workspace_bytes;
} tenon_launch_options;

/* Checks and routes any request of the plan's types, and puts its kernels on the stream, which may be capturing. For a
 * prepared request it does not allocate, lock or synchronize; for another it may compile first. The simulator returns
 * when the result is there. `options` may be null. */
tenon_status tenon_launch(const tenon_plan* plan, const tenon_tensor* tensors, size_t count,
                          const tenon_launch_options* options, tenon_error** error);

/* A launch without a plan, for work that is done once, such as the op "pack". */
tenon_status tenon_run(tenon_context* context, const char* op, const tenon_tensor* tensors, size_t count,
                       const tenon_launch_options* options, tenon_error** error);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
