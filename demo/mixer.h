/* The demo's shared library. */
#pragma once

#include <stdint.h>

uint32_t mix(uint32_t value);
