/* A fast sort for large arrays of addresses. */
#pragma once

#include "core/base/base.h"

/* Gives the order of g_array_sort with compare_leading_u64, in linear time. It is stable too. */
void array_sort_by_key(GArray *array);
