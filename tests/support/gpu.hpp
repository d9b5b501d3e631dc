#pragma once

namespace ml::test {

// Whether this program can run its [gpu] tests here.
bool has_gpu();

}  // namespace ml::test
