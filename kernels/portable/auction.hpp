#pragma once

#include <functional>
#include <optional>

#include "kernels/portable/rows.hpp"

namespace krylith {

// Nearly the maximum-product matching of a square matrix, by Bertsekas's auction, in which all rows
// without a column bid at once. No scaled entry exceeds 1.05. Empty if the bidding drags on, as it does
// for a structurally singular matrix, needs extreme scales, or is told not to go on.
std::optional<Rescaling> match_by_auction(const Device& device, CsrView<double> A,
                                          const std::function<bool()>& may_go_on = {});

}  // namespace krylith
