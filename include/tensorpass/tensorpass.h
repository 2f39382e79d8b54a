/* tensorpass: runs an ONNX network as a pass inside a Vulkan frame. This header is the whole ABI.
 *
 * - A function that can fail returns a tp_error, which the caller destroys, or NULL on success.
 * - Set `struct_size` to the struct's sizeof (C++ does it for you) and zero the rest: zero is every field's default.
 * - Strings are UTF-8. Nothing that an argument points to is needed after the call, unless a comment says so.
 * - A pass keeps its context and model alive, so objects may be destroyed in any order, but all before the VkDevice. */
#ifndef TENSORPASS_TENSORPASS_H
#define TENSORPASS_TENSORPASS_H

#include <stddef.h>
#include <stdint.h>
#include <vulkan/vulkan_core.h>

#if defined(_WIN32) && defined(TP_BUILDING_LIBRARY)
#define TP_API __declspec(dllexport)
#elif defined(_WIN32)
#define TP_API
#else
#define TP_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
#define TP_STRUCT_SIZE(type) uint32_t struct_size = sizeof(type)
extern "C" {
#else
#define TP_STRUCT_SIZE(type) uint32_t struct_size
#endif

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size): this is C */

/* Such as "0.1.0". */
TP_API const char* tp_version(void);

/* ---- Errors ---- */

typedef enum tp_error_code {
  TP_ERROR_INVALID_ARGUMENT = 1, /* the call broke this header's contract */
  TP_ERROR_INVALID_INPUT = 2,    /* a file, model or extent is missing or wrong */
  TP_ERROR_UNSUPPORTED = 3,      /* the model is valid, but no listed back end can run it */
  TP_ERROR_UNAVAILABLE = 4,      /* a driver, library or device feature is missing */
  TP_ERROR_OUT_OF_MEMORY = 5,
  TP_ERROR_DEVICE_FAULT = 6,
  TP_ERROR_INTERNAL = 7
} tp_error_code;

typedef struct tp_error tp_error;

TP_API tp_error_code tp_error_get_code(const tp_error* error);
/* The first line names the file or node and the cause; indented lines give the remedy. Lives as long as the error. */
TP_API const char* tp_error_get_message(const tp_error* error);
TP_API void tp_error_destroy(tp_error* error);

/* Frees a string that the library returned as `char*`. */
TP_API void tp_string_destroy(char* string);

/* ---- Before the device is made ---- */

/* Back ends are given as a list in order of preference, such as "cuda,vulkan". The names are cuda, cuda-interop,
 * vulkan, cpu and tensorrt. NULL, "" and "auto" mean all but tensorrt, fastest first. Nothing unlisted is tried. */

typedef struct tp_requirements_desc {
  TP_STRUCT_SIZE(tp_requirements_desc);
  PFN_vkGetInstanceProcAddr get_instance_proc_addr;
  VkInstance instance; /* made for Vulkan 1.2 or later */
  VkPhysicalDevice physical_device;
  const char* backends; /* those that passes may ask for later */
} tp_requirements_desc;

typedef struct tp_requirements tp_requirements;

/* Adds to `device_info` the extensions and features that the back ends use and the device has. A feature is switched on
 * in your own struct if the pNext chain has one for it, so the chain must be writable. Afterwards `device_info` points
 * into `*requirements`: keep that until tp_context_create has returned. To only read what is wanted, merge into an
 * empty VkDeviceCreateInfo. */
TP_API tp_error* tp_requirements_merge(const tp_requirements_desc* desc, VkDeviceCreateInfo* device_info,
                                       tp_requirements** requirements);
TP_API void tp_requirements_destroy(tp_requirements* requirements);

/* ---- Context: a borrowed device and a kernel cache. Thread-safe. ---- */

typedef enum tp_log_level { TP_LOG_DEBUG = 0, TP_LOG_INFO = 1, TP_LOG_WARNING = 2 } tp_log_level;

/* Callbacks run inside the library's slow calls, on the thread that made the call, unless a comment says otherwise. */
typedef void (*tp_log_callback)(void* user_data, tp_log_level level, const char* message);
/* Does vkQueueSubmit(queue, 1, submit, fence) on a queue of `queue_family_index`, under whatever lock guards it. */
typedef VkResult (*tp_submit_callback)(void* user_data, const VkSubmitInfo* submit, VkFence fence);

typedef struct tp_memory_request {
  TP_STRUCT_SIZE(tp_memory_request);
  VkBuffer buffer;                   /* its memory needs VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT */
  VkMemoryRequirements requirements; /* the alignment may be stricter than the buffer's own */
  VkMemoryPropertyFlags required_flags, preferred_flags;
} tp_memory_request;

/* Serves the library's device memory, except what CUDA imports, which must be a dedicated, exportable allocation. */
typedef struct tp_allocator {
  TP_STRUCT_SIZE(tp_allocator);
  /* Allocates, binds the buffer, and sets `*allocation` to whatever `free` needs. If HOST_VISIBLE is required, it also
   * sets `*mapped` to the buffer's first byte, which must stay mapped. */
  VkResult (*allocate)(void* user_data, const tp_memory_request* request, void** allocation, void** mapped);
  /* After the buffer is destroyed. It may run on a thread of the library's. */
  void (*free)(void* user_data, void* allocation);
  void* user_data;
} tp_allocator;

/* Keeps compiled kernels. A key is a short file name. An entry may be dropped at any time, and damage is detected. */
typedef struct tp_cache {
  TP_STRUCT_SIZE(tp_cache);
  /* Returns the entry's size, or 0 if there is none, and copies it to `data` if `capacity` is at least that. */
  size_t (*load)(void* user_data, const char* key, void* data, size_t capacity);
  void (*store)(void* user_data, const char* key, const void* data, size_t bytes);
  void* user_data;
} tp_cache;

typedef struct tp_context_desc {
  TP_STRUCT_SIZE(tp_context_desc);
  /* With no `device` the Vulkan fields are ignored; passes then use `cpu`, and run by tp_pass_run_on_host. */
  PFN_vkGetInstanceProcAddr get_instance_proc_addr;
  VkInstance instance;
  VkPhysicalDevice physical_device;
  VkDevice device;
  const VkDeviceCreateInfo* device_info; /* what `device` was made with */
  uint32_t queue_family_index;           /* of the command buffers that passes record into; needs compute */
  VkBool32 debug_labels;                 /* VK_EXT_debug_utils is on: name each launch for RenderDoc and Nsight */
  tp_submit_callback submit;
  tp_log_callback log; /* optional */
  void* user_data;     /* for the callbacks, while the context or any of its passes lives */
  /* NULL: $TENSORPASS_CACHE_DIR, or else `tensorpass` in the user's cache folder. "": keep nothing on disk. */
  const char* cache_directory;
  /* Optional. The structs are copied; their `user_data` is used while the context or any of its passes lives. */
  const tp_cache* cache; /* in place of `cache_directory` */
  const tp_allocator* allocator;
  const VkAllocationCallbacks* allocation_callbacks; /* for every object that the library makes on `device` */
} tp_context_desc;

typedef struct tp_context tp_context;

TP_API tp_error* tp_context_create(const tp_context_desc* desc, tp_context** context);
TP_API void tp_context_destroy(tp_context* context);
/* NULL if the named back end works here, or else the reason. Slow the first time; the answer is kept. */
TP_API tp_error* tp_context_probe(tp_context* context, const char* backend);
/* The device's features, the CUDA driver and its devices, NVRTC, ONNX Runtime and the cache, each with its reason if it
 * is missing: those parts of `tensorpass doctor --json`. Slow. */
TP_API tp_error* tp_context_describe(tp_context* context, char** json);

/* ---- Model: what a pass file describes, on the CPU: networks, kernels and their bindings. Immutable. ---- */

enum { TP_MAX_RANK = 8 };

/* An image's shape is {height, width, 4}. */
typedef struct tp_shape {
  uint32_t rank;
  int64_t extents[TP_MAX_RANK];
} tp_shape;

typedef enum tp_direction { TP_INPUT = 0, TP_OUTPUT = 1 } tp_direction;

typedef enum tp_precision {
  TP_PRECISION_DEFAULT = 0, /* what the pass file says, or else fp16 */
  TP_PRECISION_FP16 = 1,    /* fp16 activations, fp32 accumulation */
  TP_PRECISION_FP32 = 2
} tp_precision;

/* Makes one of the network's tensors a buffer port of the same name, with no binding applied. */
typedef struct tp_raw_tensor {
  TP_STRUCT_SIZE(tp_raw_tensor);
  tp_direction direction;
  const char* name; /* of the tensor, or of the image bound to it; NULL means the first */
  tp_shape shape;   /* for an input: fixes its shape, unless the rank is 0 */
} tp_raw_tensor;

typedef struct tp_model_desc {
  TP_STRUCT_SIZE(tp_model_desc);
  const char* path; /* a package; a pass file if it ends in .toml; or else an ONNX file */
  /* If given, the file's contents. `path` is then optional and is not read, but still gives the format, the name in
   * messages and the folder of the files that it refers to. */
  const void* data;
  size_t data_bytes;
  const tp_raw_tensor* raw_tensors;
  uint32_t raw_tensor_count;
} tp_model_desc;

typedef enum tp_port_kind {
  TP_PORT_IMAGE = 0,
  TP_PORT_BUFFER = 1,   /* a dense row-major tensor of 32-bit elements */
  TP_PORT_PARAMETER = 2 /* a few floats, given by value each frame; inputs only */
} tp_port_kind;

typedef enum tp_element_type {
  TP_ELEMENT_FLOAT32 = 0,
  TP_ELEMENT_INT32 = 1,
  TP_ELEMENT_BOOL32 = 2, /* an int32_t that is 0 or 1 */
  TP_ELEMENT_FLOAT16 = 3 /* only for a stream callback's tensors */
} tp_element_type;

/* What a shader that samples the image gets. */
typedef enum tp_content {
  TP_CONTENT_DATA = 0,
  TP_CONTENT_COLOR = 1, /* linear light */
  TP_CONTENT_NORMAL = 2 /* -1 to 1 */
} tp_content;

/* The light that a network was made for, which says where in a frame it belongs. */
typedef enum tp_dynamic_range {
  TP_RANGE_ANY = 0,
  TP_RANGE_LOW = 1, /* 0 to 1: it is given sRGB code values */
  TP_RANGE_HIGH = 2 /* it is given a curve that compresses highlights */
} tp_dynamic_range;

/* Its pointers live as long as the model. */
typedef struct tp_port {
  TP_STRUCT_SIZE(tp_port);
  const char* name;
  const char* tensor; /* the first of the network's that it feeds, or the one that it comes from */
  tp_port_kind kind;
  tp_element_type element_type;
  tp_shape shape;                 /* -1 where an extent is not fixed */
  tp_content content;             /* image */
  uint32_t channel_count;         /* image: how many of R, G, B and A mean something; parameter: how many values */
  const float* default_values;    /* parameter: NULL if it has none */
  float min_value, max_value;     /* parameter: a range for a slider; equal if it has none */
  tp_dynamic_range dynamic_range; /* input image of colour */
} tp_port;

/* What the host gives one port. Only the fields of the port's kind are read. */
typedef struct tp_binding {
  TP_STRUCT_SIZE(tp_binding);
  const char* name; /* NULL: the port with the same index as this binding */

  /* Image. A 2D view of one level and layer, with sampled usage for an input and storage usage for an output. */
  VkImageView view;
  VkImageLayout layout; /* 0 means VK_IMAGE_LAYOUT_GENERAL, which outputs must be in */
  VkOffset2D offset;    /* of the rectangle that is read or written */
  VkExtent2D extent;    /* of that rectangle; for an output, of the room there is for it */
  VkBool32 encode_srgb; /* the output is a UNORM view of an sRGB image */
  VkFormat format;      /* optional: the view's, so that one which the port cannot take is refused */
  VkImage image;        /* the view's; needed only in bands, where an output must not overlap an input */

  /* Buffer. */
  VkDeviceAddress address; /* a multiple of 4 */
  tp_shape shape;          /* for an output, it must have at least as many elements as the result */

  /* Parameter. */
  const float* values;
  uint32_t value_count;

  /* For tp_pass_run_on_host, in place of `view` or `address`. An image is rows of RGBA floats, `extent` in size. */
  void* host_data;
} tp_binding;

/* The sizes of a model's inputs. */
typedef struct tp_sizes {
  TP_STRUCT_SIZE(tp_sizes);
  VkExtent2D extent;        /* of every image input that is not listed, times any zoom that it has */
  const tp_binding* inputs; /* only `name`, `extent` and `shape` are read; a buffer of fixed shape needs none */
  uint32_t input_count;
} tp_sizes;

typedef struct tp_model_info {
  TP_STRUCT_SIZE(tp_model_info);
  VkBool32 has_history; /* a frame's result depends on earlier frames */
  VkBool32 uses_jitter; /* it reads tp_frame.jitter */
} tp_model_info;

typedef struct tp_model tp_model;

TP_API tp_error* tp_model_load(const tp_model_desc* desc, tp_model** model);
TP_API void tp_model_destroy(tp_model* model);
TP_API tp_error* tp_model_get_info(const tp_model* model, tp_model_info* info);
TP_API uint32_t tp_model_get_port_count(const tp_model* model, tp_direction direction);
TP_API tp_error* tp_model_get_port(const tp_model* model, tp_direction direction, uint32_t index, tp_port* port);
/* The shape of output `index` for inputs of these sizes. */
TP_API tp_error* tp_model_get_output_shape(const tp_model* model, const tp_sizes* sizes, uint32_t index,
                                           tp_shape* shape);

/* What one of the model's nodes computes, if that is floats and depends on an input. Lives as long as the model. */
typedef struct tp_tensor_info {
  TP_STRUCT_SIZE(tp_tensor_info);
  const char* name; /* of the node */
  tp_shape shape;   /* -1 where an extent is not fixed; between convolutions, always NCHW */
} tp_tensor_info;

/* In the order in which they are computed. A node that the compiler has folded away has none. */
TP_API tp_error* tp_model_get_tensor_count(const tp_model* model, uint32_t* count);
TP_API tp_error* tp_model_get_tensor(const tp_model* model, uint32_t index, tp_tensor_info* tensor);
/* The same pass with a further buffer output for each of these tensors, named as the tensor, with a ' added while that
 * name is taken. Fewer nodes may then be fused. `cpu` and `tensorrt` cannot give a network's inner tensors. */
TP_API tp_error* tp_model_expose(const tp_model* model, const char* const* names, uint32_t name_count,
                                 tp_model** exposed);

typedef struct tp_inspect_desc {
  TP_STRUCT_SIZE(tp_inspect_desc);
  VkExtent2D extent;   /* of the frame; zero means the model's own size, or else 1920x1080 */
  const char* backend; /* whose plan to show, as made for a typical device; NULL means cuda */
  tp_precision precision;
} tp_inspect_desc;

/* What `tensorpass inspect --json` prints. Needs no device, and reports unsupported operators without failing. */
TP_API tp_error* tp_model_inspect(const tp_model* model, const tp_inspect_desc* desc, char** json);
/* The text of a commented pass file that loads as `model` once it is saved at `destination`. Writes nothing. */
TP_API tp_error* tp_model_format_pass_file(const tp_model* model, const char* destination, char** text);

typedef struct tp_package_desc {
  TP_STRUCT_SIZE(tp_package_desc);
  const char* path; /* is replaced at once, or left as it was */
  /* Such as "sm_86,sm_120". NULL or "all" means each generation, "vulkan" SPIR-V alone, and "none" no kernels. */
  const char* architectures;
  tp_precision precision;
} tp_package_desc;

/* Slow. Writes the model's files and its compiled kernels as one file, which tp_model_load opens in this and every
 * later version. The context gives the log and the cache, and needs no device. */
TP_API tp_error* tp_context_write_package(tp_context* context, const tp_model* model, const tp_package_desc* desc);

/* ---- Pass: a model compiled for one back end, with memory for one view. ---- */

typedef enum tp_pass_flags {
  TP_PASS_TUNE = 1,          /* tp_pass_reserve times a few tilings of each kernel and keeps the best; cached on disk */
  TP_PASS_TIME_LAUNCHES = 2, /* see tp_launch_info */
  /* Slow. Runs one kernel at a time, with guard bytes round each tensor and NaNs in it beforehand. A stray write or a
   * CUDA fault is then an error that names its kernel or callback, from tp_pass_launch, tp_pass_collect or a later
   * tp_pass_begin. tp_pass_launch blocks. */
  TP_PASS_DEBUG = 4,
  TP_PASS_NO_WGMMA = 8,               /* on Hopper, use the kernels that other NVIDIA cards get */
  TP_PASS_NO_COOPERATIVE_MATRIX = 16, /* on `vulkan`, use the kernels that a device without it gets */
  TP_PASS_NO_WATCH = 32,              /* see tp_watch_report */
  TP_PASS_NO_SANITIZE = 64 /* let NaNs and infinities through; otherwise they become 0 in images and in history */
} tp_pass_flags;

/* The format of the views that an image port will be given. Only UINT and SINT formats need to be declared. */
typedef struct tp_port_format {
  TP_STRUCT_SIZE(tp_port_format);
  tp_direction direction;
  const char* name; /* NULL means the first port */
  VkFormat format;  /* any other format of the same kind (UINT, SINT or neither) may be bound too */
} tp_port_format;

/* Dense and row-major, in CUDA device memory that is aligned to 256 bytes; or in host memory, if there is no stream. */
typedef struct tp_stream_tensor {
  const char* name;
  void* data;
  tp_element_type element_type;
  tp_shape shape;
} tp_stream_tensor;

/* Tensors and parameters are in the pass file's order. The addresses may change from one frame to the next. */
typedef struct tp_stream_call {
  TP_STRUCT_SIZE(tp_stream_call);
  void* stream;                   /* a CUstream or cudaStream_t; NULL if the callback has backend = "cpu" */
  const tp_stream_tensor* inputs; /* to be read only */
  uint32_t input_count;
  const tp_stream_tensor* outputs;
  uint32_t output_count;
  void* scratch; /* memory that holds nothing from the last frame */
  uint64_t scratch_bytes;
  const float* parameters; /* the values of all, one after another */
  uint32_t parameter_count;
} tp_stream_call;

/* Runs inside tp_pass_launch, with the device's primary CUDA context current, and enqueues its work on `call->stream`.
 * That lasts as long as the tp_context and its passes. With no stream, it does the work before it returns. Returns
 * NULL, or else a message, which is copied and fails the job. */
typedef const char* (*tp_stream_callback)(void* user_data, const tp_stream_call* call);

/* For a stage or an operator that has callback = "NAME". */
typedef struct tp_callback {
  TP_STRUCT_SIZE(tp_callback);
  const char* name;
  tp_stream_callback function;
  void* user_data; /* while the pass lives */
} tp_callback;

typedef struct tp_pass_desc {
  TP_STRUCT_SIZE(tp_pass_desc);
  uint32_t flags; /* tp_pass_flags */
  const char* backends;
  tp_precision precision;
  uint32_t frames_in_flight; /* 0 means 3 */
  /* The most that the arena may take; 0 means the device's limit. Past it the image is run in horizontal bands. */
  uint64_t memory_budget_bytes;
  uint32_t
      tiling; /* for tests: each kernel takes its tiling of this index, or its last; 0 is the cost model's choice */
  const tp_port_format* port_formats;
  uint32_t port_format_count;
  const tp_callback* callbacks;
  uint32_t callback_count;
} tp_pass_desc;

typedef struct tp_refusal {
  const char* backend;
  const char* reason;
} tp_refusal;

typedef struct tp_stage_info {
  const char* name; /* empty unless the pass is a chain */
  const char* backend;
} tp_stage_info;

/* Of the latest version of the pass. Its pointers live until the pass is reloaded or destroyed. */
typedef struct tp_pass_info {
  TP_STRUCT_SIZE(tp_pass_info);
  const char* backend;        /* of its networks */
  const tp_refusal* refusals; /* of the back ends listed before it */
  uint32_t refusal_count;
  const tp_stage_info* stages;
  uint32_t stage_count;
  uint32_t split_count;   /* how often a job interrupts the command buffer */
  uint32_t band_count;    /* at the reserved sizes; 1 unless the memory budget is short */
  uint64_t arena_bytes;   /* at the reserved sizes */
  uint64_t history_bytes; /* likewise */
  uint64_t weight_bytes;
} tp_pass_info;

typedef struct tp_pass tp_pass;

/* Slow; any thread. Takes the first listed back end that works here and can run the model. */
TP_API tp_error* tp_pass_compile(tp_context* context, const tp_model* model, const tp_pass_desc* desc, tp_pass** pass);
/* Only once the pass's frames have finished. */
TP_API void tp_pass_destroy(tp_pass* pass);
/* Slow; any thread, even while the pass records. Makes room for inputs up to these sizes. The new memory takes over at
 * the next tp_pass_begin, and the old is freed once its frames have finished. On failure the old stays. */
TP_API tp_error* tp_pass_reserve(tp_pass* pass, const tp_sizes* largest);
/* Any thread, even while the pass records. Quick if none of the pass's files has changed since the last call, and
 * `*reloaded` is then NULL. Otherwise slow: reads and compiles the pass again and reserves the same sizes, to take over
 * at the next tp_pass_begin. `*reloaded` is then the new model, which you destroy; its ports and shapes may differ. On
 * failure the last good version goes on running, and the next change is tried again. */
TP_API tp_error* tp_pass_reload(tp_pass* pass, tp_model** reloaded);
TP_API tp_error* tp_pass_get_info(const tp_pass* pass, tp_pass_info* info);

/* ---- A frame. One thread at a time for each pass, and all its frames on one queue. ---- */

/* Every image and buffer port needs a binding, and so does a parameter that has no default. */
typedef struct tp_frame {
  TP_STRUCT_SIZE(tp_frame);
  const tp_binding* inputs;
  uint32_t input_count;
  const tp_binding* outputs;
  uint32_t output_count;
  /* Forgets history, as for a camera cut. So do the first frame, a change of size, a cancelled or failed job, and new
   * memory from tp_pass_reserve or tp_pass_reload. */
  VkBool32 reset;
  /* From each pixel's centre to where it was sampled, in pixels, with x right and y down. A warp may use it, and a
   * parameter "jitter" that has no binding is given it. */
  float jitter[2];
} tp_frame;

typedef struct tp_timeline_point {
  VkSemaphore semaphore;
  uint64_t value;
} tp_timeline_point;

typedef struct tp_job {
  TP_STRUCT_SIZE(tp_job);
  /* If set: submit the command buffer so that it signals `ready`, call tp_pass_launch, and call tp_pass_resume with a
   * command buffer whose submission waits for `done` at VK_PIPELINE_STAGE_ALL_COMMANDS_BIT. */
  VkBool32 split;
  tp_timeline_point ready;
  tp_timeline_point done;
} tp_job;

/* Records the pass, outside any render pass; never compiles, allocates or blocks. Call it at most once a frame: it
 * promises that the frame `frames_in_flight` before this one has finished. An empty input records nothing, and nor
 * does an error.
 *
 * Your barriers cover your images and buffers, which are read and written at the compute stage; no layout is changed.
 * One image may be both input and output. The compute pipeline, descriptor set 0 and push constants are overwritten. */
TP_API tp_error* tp_pass_begin(tp_pass* pass, VkCommandBuffer commands, const tp_frame* frame, tp_job* job);
/* Enqueues the network on `cuda-interop`; on `cpu`, waits for `ready` and runs it. If it fails, `done` is signalled all
 * the same and the job is over. */
TP_API tp_error* tp_pass_launch(tp_pass* pass, const tp_job* job);
/* Records what follows the split, and updates `job`. */
TP_API tp_error* tp_pass_resume(tp_pass* pass, VkCommandBuffer commands, tp_job* job);
/* Forgets the latest job, whose first command buffer will never be submitted. */
TP_API tp_error* tp_pass_cancel(tp_pass* pass);

/* Runs a pass of a context that has no device, on each binding's `host_data`. Blocks; needs no tp_pass_reserve. */
TP_API tp_error* tp_pass_run_on_host(tp_pass* pass, const tp_frame* frame);

/* Reads back the latest frame, which must have finished, or whose device has been lost. Fails if it faulted. */
TP_API tp_error* tp_pass_collect(tp_pass* pass);

/* The NaNs and infinities that one port has held since it was last reported. */
typedef struct tp_watch_report {
  TP_STRUCT_SIZE(tp_watch_report);
  /* NULL if there is nothing to report. History is an output, "history of NAME". Lives until the next frame. */
  const char* port;
  tp_direction direction;
  tp_port_kind kind;
  uint64_t frame;       /* the first; the pass's frames count from 0, without those that were empty or cancelled */
  uint32_t x, y;        /* of the first pixel in that frame, in the whole image; for a buffer, x is the element */
  uint64_t frame_count; /* that had any */
  uint64_t count;       /* of pixels or elements, in all those frames */
} tp_watch_report;

/* Takes the earliest report. Never blocks or allocates: a frame is reported once a tp_pass_begin has promised that it
 * has finished, or after tp_pass_collect. Reports wait until they are taken, or until a reload. */
TP_API tp_error* tp_pass_poll_watch(tp_pass* pass, tp_watch_report* report);

/* One kernel launch of the latest frame. Its strings live until the next tp_pass_begin. */
typedef struct tp_launch_info {
  TP_STRUCT_SIZE(tp_launch_info);
  const char* label;   /* the name of its main node */
  const char* summary; /* what was fused into it */
  const char* tiling;
  uint64_t flops;      /* of the model's own convolutions and matrix products */
  uint64_t bytes;      /* that it must read and write */
  double milliseconds; /* on the GPU, with TP_PASS_TIME_LAUNCHES and after tp_pass_collect; otherwise 0 */
} tp_launch_info;

TP_API uint32_t tp_pass_get_launch_count(const tp_pass* pass);
TP_API tp_error* tp_pass_get_launch(const tp_pass* pass, uint32_t index, tp_launch_info* launch);

/* ---- Checking a pass against its fp32 reference ---- */

typedef struct tp_check_desc {
  TP_STRUCT_SIZE(tp_check_desc);
  const tp_pass_desc* pass; /* NULL means the defaults */
  const tp_frame* frames;   /* in order, with each input in `host_data`, and no outputs */
  uint32_t frame_count;
  float tolerance; /* an output's largest error, as a share of its peak; 0 means 0.01 */
  /* If there is a fault: look for a few nodes to keep in fp32, and if that removes it, add them to the pass file. A
   * bare model gets a new pass file beside it. Nothing is written for a package, or for what was loaded from memory. */
  VkBool32 fix;
} tp_check_desc;

/* What `tensorpass check --json` prints. A fault that it finds is in the report, and is no error. Slow; any thread. */
TP_API tp_error* tp_model_check(tp_context* context, const tp_model* model, const tp_check_desc* desc, char** json);

/* NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size) */

#ifdef __cplusplus
}
#endif

#endif
