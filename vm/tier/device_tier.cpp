#include "vm/tier/device_tier.hpp"
