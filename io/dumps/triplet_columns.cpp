#include "io/dumps/triplet_columns.hpp"

#include <cstdlib>
#include <regex>

namespace krylith::io {

TripletColumns TripletColumns::named(std::vector<std::string> names) {
    // A label may lead, as in "format: j i v".
    const auto label = std::find_if(names.rbegin(), names.rend(),
                                    [](const std::string& name) { return name.ends_with(':'); });
    names.erase(names.begin(), label.base());
    // A title such as "columns=6 rows=6" or "rows cols nnz" is about the size.
    if (std::ranges::any_of(names, [](const std::string& name) {
            return name.find_first_of("=:") != std::string::npos || name.find_first_of("0123456789") == 0 ||
                   name == "nnz";
        }))
        return {};
    constexpr int twice = -2;
    const auto place = [&](const std::string& pattern, int taken = absent) {
        const std::regex wanted(pattern);
        int found = absent;
        for (int k = 0; k < std::ssize(names); ++k)
            if (k != taken && names[k].size() < 100 && std::regex_match(names[k], wanted))
                found = found == absent ? k : twice;
        return found;
    };
    const std::string real = "real.*|(.*[^a-z])?re(al)?([^a-z].*)?";
    const int imaginary = place(".*imag.*|(.*[^a-z])?img?([^a-z].*)?");
    TripletColumns found{place("i[ai]?|r|([ij]_?)?row.*"),
                         place("j[aj]?|c|([ij]_?)?col.*"),
                         place("v|x|a|a_?ij|data|entry|val.*|" + real, imaginary),
                         imaginary,
                         static_cast<int>(names.size()),
                         true};
    if (std::min({found.row, found.column, found.value, imaginary}) == twice) return {};
    if (found.row == absent || found.column == absent) return {};
    const int others = names.front().empty() ? 4 : 3;  // pandas numbers its lines
    // Beside a real part, an unknown name may be the imaginary one's.
    if (!found.is_complex() && found.count > others && place(".*complex.*|" + real) != absent) return {};
    if (found.value == absent && found.count == others)
        found.value = (others == 4 ? 6 : 3) - found.row - found.column;
    return found.value == absent ? TripletColumns{} : found;
}

TripletColumns TripletColumns::without_other_names() const {
    // Names that are scattered among other words are a sentence's.
    if (value != std::max(row, column) + 1 || std::abs(row - column) != 1) return {};
    return {row < column ? 0 : 1, row < column ? 1 : 0, 2, absent, 3, true};
}

}  // namespace krylith::io
