/* Turns the signals that would end us into errors, or into something to poll for. */
#pragma once

#include "core/base/base.h"

#include <signal.h>

/* Makes a write past 'ulimit -f' fail with EFBIG. Commands still inherit the user's disposition. */
void signals_survive_file_limit(void);

typedef struct {
    int fd; /* readable when a signal has come */
    sigset_t earlier_mask;
} Signals;

Signals *signals_new(GError **error);

/* Discards pending signals, and lets later ones act as before. */
void signals_free(Signals *signals);

typedef struct {
    int number;
    bool from_terminal; /* then our whole process group has had it */
} StopRequest;

/* Takes the next INT, TERM, HUP or QUIT, if one has come. */
bool signals_next(Signals *signals, StopRequest *request);
