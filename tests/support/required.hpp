#pragma once

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <string>

#include <gtest/gtest.h>

namespace krylith::test {

// Whether KRYLITH_TEST_REQUIRE lists `need`, which is "gpu" or "data". A misspelling must not pass for "no".
inline bool is_required(const std::string& need) {
    const char* variable = std::getenv("KRYLITH_TEST_REQUIRE");
    std::string list = variable != nullptr ? variable : "";
    std::ranges::replace(list, ',', ' ');
    std::istringstream words(list);
    bool listed = false;
    for (std::string word; words >> word;) {
        EXPECT_TRUE(word == "gpu" || word == "data")
            << "KRYLITH_TEST_REQUIRE takes gpu and data, not " << word;
        listed = listed || word == need;
    }
    return listed;
}

// Skips the test, or fails it if a GPU is required. The caller must return.
inline void skip_without_gpu(const std::string& why) {
    if (is_required("gpu")) FAIL() << "KRYLITH_TEST_REQUIRE asks for a GPU: " << why;
    GTEST_SKIP() << why;
}

}  // namespace krylith::test
