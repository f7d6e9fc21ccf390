#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace krylith::io {

// Which cell of a line of triplets holds what.
struct TripletColumns {
    static constexpr int absent = -1;
    int row = 0, column = 1, value = 2, imaginary = absent, count = 3;
    bool is_named = false;

    // From the words of a line before the data, in lower case. Names that it does not know leave the usual
    // order.
    static TripletColumns named(std::vector<std::string> names);

    // For three cells under a header that has further words.
    TripletColumns without_other_names() const;

    bool is_complex() const { return imaginary != absent; }
    int last_used() const { return std::max({row, column, value, imaginary}); }
};

}  // namespace krylith::io
