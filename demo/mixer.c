#include "demo/mixer.h"

uint32_t mix(uint32_t value)
{
    return value + 0x9e3779b9U;
}
