// Delimited text and JSON, in any encoding.
#include <cstdint>

#include "read.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  ml::test::read_and_check({data, data + size});
  return 0;
}
