#pragma once

#include <cstddef>

namespace krylith::test {

// The bytes that this program has copied between the host and any GPU since the first call.
std::size_t bytes_across_bus();

}  // namespace krylith::test
