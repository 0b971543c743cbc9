/* Another process, as /proc shows it. It may end at any moment; lists are then empty. */
#pragma once

#include "core/recording/cpu_time.h"
#include "core/recording/records.h"

/* The process that a thread belongs to; 0 if there is no such thread. */
pid_t process_of(pid_t tid);

/* With `whole_process`, whether any of its threads is. A zombie is not. */
bool process_is_alive(pid_t tid, bool whole_process);

/* Whether a debugger or another tracer is attached to a thread. */
bool process_is_traced(pid_t tid);

/* Whether set-user-ID programs would gain nothing in it. */
bool process_forgoes_privileges(pid_t pid);

/* The pid by which it knows itself, in its own namespace; 0 if it is gone. */
pid_t process_own_pid(pid_t pid);

/* An array of pid_t. */
GArray *process_threads(pid_t pid);

/* Likewise: the process, and then all that descend from it. */
GArray *process_family(pid_t pid);

/* NULL if the thread is gone. */
char *process_thread_name(pid_t tid);

/* Of a thread, or a process and its reaped children. False, and changes nothing, if it is gone. */
bool process_times(pid_t tid, bool whole_process, ProcessTimes *times);

/*
 * The executable mappings in order of address, as an array of MapRecord that owns their paths. Code
 * that was moved to anonymous huge pages is given as a mapping of its file.
 */
GArray *process_maps(pid_t pid);

bool process_maps_file(const MapRecord *map);

/* Names that may reach the mapped file, or another, or none. */
GStrv process_file_names(const MapRecord *map);

/* A name that reaches the very file that is mapped, even in a container; NULL if none does. */
char *process_mapped_file(const MapRecord *map);

/* That one thread has waited for a CPU. Can be read until it is reaped; 0 afterwards. */
double process_queued_seconds(pid_t tid);

/* Whether it is running, or waiting for a CPU. */
bool process_is_ready(pid_t tid);
