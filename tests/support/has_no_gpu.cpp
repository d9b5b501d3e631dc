// For test programs that do not link LibTorch.
#include "support/gpu.hpp"

bool ml::test::has_gpu() { return false; }
