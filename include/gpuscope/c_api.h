/* The C interface of libgpuscope.so. C++ programs use gpuscope.h, which wraps it.
 *
 * Any thread may call any function at any time, with no set-up, except from a signal handler.
 * Text and arguments are copied before the call returns. With GPUSCOPE unset, calls do nothing. */
#ifndef GPUSCOPE_C_API_H_
#define GPUSCOPE_C_API_H_

#include <stddef.h>
#include <stdint.h>

#define GPUSCOPE_EXPORT __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* Any bytes, with no terminator. `data` may be null when `size` is 0. */
typedef struct gpuscope_text {
  const char* data;
  size_t size;
} gpuscope_text;

enum {
  GPUSCOPE_ARG_INT = 0,
  GPUSCOPE_ARG_UINT = 1,
  GPUSCOPE_ARG_DOUBLE = 2,
  GPUSCOPE_ARG_TEXT = 3
};

typedef struct gpuscope_arg {
  gpuscope_text key;
  uint32_t type; /* GPUSCOPE_ARG_*: which member of `value` is set */
  union {
    int64_t as_int;
    uint64_t as_uint;
    double as_double;
    gpuscope_text as_text;
  } value;
} gpuscope_arg;

/* A place in the source whose scope always has the same name. Keep it in static storage,
 * initialised as {__FILE__, __LINE__, 0}; the name is then copied only once. */
typedef struct gpuscope_site {
  const char* file;
  uint32_t line;
  uint32_t id; /* belongs to the library */
} gpuscope_site;

/* Scopes nest, and end on the thread that began them. A token of 0 means "not recorded" and may be
 * passed to gpuscope_scope_end like any other. `file` may be null. */
GPUSCOPE_EXPORT uint64_t gpuscope_scope_begin(gpuscope_text name, const char* file, uint32_t line,
                                              const gpuscope_arg* args, size_t arg_count);
GPUSCOPE_EXPORT uint64_t gpuscope_site_begin(gpuscope_site* site, gpuscope_text name,
                                             const gpuscope_arg* args, size_t arg_count);
GPUSCOPE_EXPORT void gpuscope_scope_end(uint64_t token);

/* Ranges may overlap freely and may end on any thread. */
GPUSCOPE_EXPORT uint64_t gpuscope_range_begin(gpuscope_text name, const char* file, uint32_t line,
                                              const gpuscope_arg* args, size_t arg_count);
GPUSCOPE_EXPORT void gpuscope_range_end(uint64_t token);

GPUSCOPE_EXPORT void gpuscope_mark(gpuscope_text name, const gpuscope_arg* args, size_t arg_count);
GPUSCOPE_EXPORT void gpuscope_counter(gpuscope_text name, double value);

/* Record the blocks that the program's own allocator hands out from memory it already holds. */
GPUSCOPE_EXPORT void gpuscope_track_alloc(gpuscope_text allocator, const void* address,
                                          uint64_t bytes);
GPUSCOPE_EXPORT void gpuscope_track_free(gpuscope_text allocator, const void* address);

/* Begins a capture, unless one is running. */
GPUSCOPE_EXPORT void gpuscope_start(void);
/* Ends the running capture. Returns at once; its files are finished in the background. */
GPUSCOPE_EXPORT void gpuscope_stop(void);
/* Waits up to 5 s until everything recorded so far, except GPU work that CUPTI still holds, is in
 * the protobuf file; with GPUSCOPE=flight, until pending snapshots are written. Returns 0 if the
 * wait ran out or the library is off, and 1 otherwise. */
GPUSCOPE_EXPORT int gpuscope_flush(void);

/* With GPUSCOPE=flight, saves the recent past as a trace; otherwise it does nothing. Returns at
 * once, and the file is written in the background. */
GPUSCOPE_EXPORT void gpuscope_snapshot(gpuscope_text reason);

/* Finishes the trace as exit does, for a process that is about to call _exit. Nothing is recorded
 * after it. */
GPUSCOPE_EXPORT void gpuscope_finish(void);
/* Makes SIGTERM finish the trace before it kills the process, which runs on for up to 3 s
 * meanwhile. Does nothing if the program handles or ignores SIGTERM. */
GPUSCOPE_EXPORT void gpuscope_finish_on_sigterm(void);

/* The rest serves the Python package and the inline scope of gpuscope.h; programs do not use it
 * directly. */

/* Begins or ends the scope of a garbage collection. `phase` is "start" or "stop". */
GPUSCOPE_EXPORT void gpuscope_python_collection(const char* phase, int generation);

/* Nonzero while calls have an effect. Read with a relaxed atomic load. */
extern GPUSCOPE_EXPORT int gpuscope_enabled;

/* Where this thread's next record goes. While next < limit, the thread may write two words at
 * `next` and publish them by advancing it with a release store; otherwise it calls the functions
 * above. A library that cannot take inline records leaves the cursor always full, which is also
 * how a later record layout will keep older programs working. */
typedef struct gpuscope_cursor {
  uint64_t* next;
  uint64_t* limit;
} gpuscope_cursor;
extern GPUSCOPE_EXPORT __thread gpuscope_cursor* gpuscope_cursor_v1
    __attribute__((tls_model("initial-exec")));

enum {
  GPUSCOPE_RECORD_BEGIN = 1, /* words: site id << 8 | 1, cycle counter (also the token) */
  GPUSCOPE_RECORD_END = 2    /* words: token << 8 | 2, cycle counter */
};

#ifdef __cplusplus
}
#endif

#endif /* GPUSCOPE_C_API_H_ */
