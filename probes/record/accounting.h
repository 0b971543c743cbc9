/* The user and kernel time that the kernel books to a target while it is recorded. */
#pragma once

#include "core/recording/cpu_time.h"
#include "core/recording/records.h"

typedef struct Accounting Accounting;

/* `ids` is an array of pid_t: processes or, with `threads_only`, threads. */
Accounting *accounting_new(const GArray *ids, bool threads_only);
void accounting_free(Accounting *accounting);

/* Learns from a fork or an exit which descendants are alive. Other records are ignored. */
void accounting_follow(Accounting *accounting, Record record);

void accounting_start(Accounting *accounting);

/* Call often: the times of a target that is not our child cannot be read once it has ended. */
void accounting_update(Accounting *accounting);

/* The times since the start. `reaped` is the usage of a command that has ended, or NULL. */
ProcessTimes accounting_stop(Accounting *accounting, const BookedTime *reaped);

/* The seconds that the processes waited for a CPU, up to the last update. */
double accounting_queued(const Accounting *accounting, double seconds, double cpu_seconds);
