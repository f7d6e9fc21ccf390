#pragma once

#include <string>
#include <string_view>

namespace krylith::batch {

// One line of UTF-8 that a terminal, JSON and XML can all hold: any other byte becomes \xNN.
std::string printable(std::string_view bytes);

}  // namespace krylith::batch
