#include "solver/words.hpp"

#include <cctype>

#include "solver/errors.hpp"

namespace krylith {

std::vector<std::string> split_words(std::string_view text) {
    std::vector<std::string> words;
    bool in_word = false;
    char quote = 0;
    for (std::size_t p = 0; p < text.size(); ++p) {
        const char c = text[p];
        if (quote == 0 && std::isspace(static_cast<unsigned char>(c)) != 0) {
            in_word = false;
            continue;
        }
        if (!in_word) words.emplace_back();
        in_word = true;
        if (quote == 0 && (c == '"' || c == '\''))
            quote = c;
        else if (quote != 0 && c == quote)
            quote = 0;
        else if (quote != 0 && c == '\\' && p + 1 < text.size() && (text[p + 1] == quote || text[p + 1] == c))
            words.back() += text[++p];
        else
            words.back() += c;
    }
    if (quote != 0) throw input_error("a quote, {}, is never closed", quote);
    return words;
}

}  // namespace krylith
