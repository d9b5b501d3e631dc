// DBN, which every input is made to start as.
#include <cstdint>

#include "read.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string bytes(data, data + size);
  if (size < 4) return 0;
  bytes.replace(0, 4, {'D', 'B', 'N', static_cast<char>(data[3] % 4)});
  ml::test::read_and_check(std::move(bytes));
  return 0;
}
