/* The C interface to live figures. C++ programs use gpuscope::Stats() of stats.h, which wraps it.
 *
 * Later versions only add members at the end of these structures. Each reader is told the size of
 * the caller's structure, writes no more than that, and zeroes what it does not know. */
#ifndef GPUSCOPE_STATS_C_API_H_
#define GPUSCOPE_STATS_C_API_H_

#include <stddef.h>
#include <stdint.h>

#include "gpuscope/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One reading, which never changes. Its text is valid until the reading is released. */
typedef struct gpuscope_stats gpuscope_stats;

enum { GPUSCOPE_STATS_OFF = 0, GPUSCOPE_STATS_STARTING = 1, GPUSCOPE_STATS_READY = 2 };
enum { GPUSCOPE_STATS_SCOPE = 0, GPUSCOPE_STATS_RANGE = 1, GPUSCOPE_STATS_OTHERS = 2 };

/* stats.h explains the members. */
typedef struct gpuscope_stats_summary {
  gpuscope_text note;
  int64_t window_ns;
  int64_t age_ns;
  uint64_t state; /* GPUSCOPE_STATS_OFF, _STARTING or _READY */
} gpuscope_stats_summary;

typedef struct gpuscope_stats_scope {
  gpuscope_text path;
  uint64_t kind; /* GPUSCOPE_STATS_SCOPE, _RANGE or _OTHERS */
  uint64_t host_count;
  int64_t host_total_ns, host_p50_ns, host_p99_ns;
  uint64_t gpu_count;
  int64_t gpu_total_ns, gpu_p50_ns, gpu_p99_ns;
} gpuscope_stats_scope;

typedef struct gpuscope_stats_device {
  gpuscope_text name;
  uint64_t index;
  int64_t traced_ns;
  int64_t busy_ns;
  uint64_t allocated_bytes;
  uint64_t used_bytes;
  uint64_t used_is_device_wide;
  uint64_t capacity_bytes;
} gpuscope_stats_device;

typedef struct gpuscope_stats_loss {
  gpuscope_text reason;
  uint64_t count;
  uint64_t recent_count;
} gpuscope_stats_loss;

/* The latest figures, without waiting. Null when the library is off or out of memory; the other
 * functions take null too. */
GPUSCOPE_EXPORT gpuscope_stats* gpuscope_stats_take(void);
GPUSCOPE_EXPORT void gpuscope_stats_release(gpuscope_stats* stats);

GPUSCOPE_EXPORT void gpuscope_stats_read_summary(const gpuscope_stats* stats,
                                                 gpuscope_stats_summary* out, size_t out_size);
/* Each returns 1, or 0 if `row` is past the last. */
GPUSCOPE_EXPORT int gpuscope_stats_read_scope(const gpuscope_stats* stats, size_t row,
                                              gpuscope_stats_scope* out, size_t out_size);
GPUSCOPE_EXPORT int gpuscope_stats_read_device(const gpuscope_stats* stats, size_t row,
                                               gpuscope_stats_device* out, size_t out_size);
GPUSCOPE_EXPORT int gpuscope_stats_read_loss(const gpuscope_stats* stats, size_t row,
                                             gpuscope_stats_loss* out, size_t out_size);

#ifdef __cplusplus
}
#endif

#endif /* GPUSCOPE_STATS_C_API_H_ */
