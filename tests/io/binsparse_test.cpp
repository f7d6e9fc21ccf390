#include <map>

#include "tests/io/hdf5_fixture.hpp"

namespace krylith::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Binsparse : public Hdf5 {
protected:
    // `square` at the root, as CSR and as COO at once, with the given keys beside the shape.
    void build_with(
        const std::string& keys, const Edit& edit = [](auto&) {}) const {
        build([&](const Hdf5Builder& file) {
            file.dataset("/pointers_to_1", {0, 2, 3, 5}, H5T_STD_U64LE);
            file.dataset("/indices_0", {0, 0, 1, 2, 2}, H5T_STD_U8LE);
            file.dataset("/indices_1", {0, 1, 1, 0, 2}, H5T_STD_U16LE);
            file.dataset("/values", {1, 2, 3, 4, 5});
            file.text("/", "binsparse", R"({"binsparse": {"shape": [3, 3], )" + keys + "}}");
            edit(file);
        });
    }
    std::string refusal_of(
        const std::string& keys, const Edit& edit = [](auto&) {}) const {
        build_with(keys, edit);
        return refusal();
    }
    static Edit put(const char* name, const std::vector<double>& values) {
        return [=](auto& file) { file.dataset(name, values, H5T_STD_I64LE); };
    }
    const std::string csr = R"("format": "CSR")", coo = R"("format": "COO")";
};

TEST_F(Binsparse, EachFormatIsReadWithTheVectorBesideIt) {
    for (const std::string format : {"CSR", "CSC", "COO", "COOR", "COOC"}) {
        build_with(R"("version": "0.1", "number_of_stored_values": 5, "format": ")" + format + '"',
                   put("/b", {7, 8, 9}));
        EXPECT_EQ(matrix(), format.ends_with('C') ? transpose : square) << format;
        EXPECT_THAT(whole(present(read().b)[0]), ElementsAre(7, 8, 9));
    }
}

TEST_F(Binsparse, DraftsKeepTheDescriptionInADataset) {
    const std::string json = R"({"format": "COOC", "shape": [2, 3], "nnz": 2})";
    for (const int kind : {0, 1, 2}) {
        build([&](const Hdf5Builder& file) {
            file.dataset("/m/indices_0", {2, 0}, H5T_STD_I32LE);
            file.dataset("/m/indices_1", {0, 1}, H5T_STD_I32LE);
            file.dataset("/m/values", {5, 6});
            if (kind == 2)
                file.dataset("/m/metadata", std::vector<double>(json.begin(), json.end()), H5T_STD_I8LE);
            else
                file.text_dataset("/m/binsparse", json, kind == 1);
        });
        EXPECT_EQ(matrix(), (Dense{{0, 0, 5}, {6, 0, 0}}));
    }
}

TEST_F(Binsparse, OneValueMayServeAllEntriesAndTheFillValueMayBeZero) {
    for (const std::string& format : {csr, coo}) {
        build_with(format + R"(, "data_types": {"values": "iso[int64]"})", put("/values", {7}));
        EXPECT_EQ(matrix(), (Dense{{7, 7, 0}, {0, 7, 0}, {7, 0, 7}}));
        build_with(format + R"(, "fill": true)", put("/fill_value", {0}));
        EXPECT_EQ(matrix(), square);
    }
}

TEST_F(Binsparse, ATriangleIsMirrored) {
    const Edit upper = [](const Hdf5Builder& file) {
        put("/pointers_to_1", {0, 2, 3, 3})(file);
        put("/indices_0", {0, 0, 1})(file);
        put("/indices_1", {0, 1, 2})(file);
        put("/values", {1, 2, 3})(file);
    };
    for (const char* keys : {R"("format": "CSR", "structure": "symmetric_upper")",
                             R"("format": "CSC", "structure": "symmetric_lower")"}) {
        build_with(keys, upper);
        EXPECT_EQ(matrix(), (Dense{{1, 2, 0}, {2, 0, 3}, {0, 3, 0}}));
    }
    build_with(coo + R"(, "structure": "skew_symmetric_upper")", upper);
    EXPECT_EQ(matrix(), (Dense{{1, 2, 0}, {-2, 0, 3}, {0, -3, 0}}));
    EXPECT_THAT(refusal_of(coo + R"(, "structure": "symmetric_upper")"),
                HasSubstr("row 3, column 1 (counting from 1) is outside the upper triangle"));
}

TEST_F(Binsparse, WhatIsNotSupportedIsRefusedByName) {
    const std::map<std::string, std::string> refusals{
        {R"("format": "DCSR")", R"(format is "DCSR")"},
        {R"("format": )" + std::string(100'000, '[') + std::string(100'000, ']'), "format is an array"},
        {R"("format": )", "not a JSON object"},
        {R"("version": "1.0")", R"(version is "1.0")"},
        {R"("swizzle": [1, 0])", "swizzle"},
        {R"("shape": [3, -3])", "shape must be 2 whole numbers"},
        {R"("shape": [3, 2000000000])", "3 by 2000000000 is too large"},
        {R"("shape": [3, 2])", "column index 2 at position 4"},
        {R"("nnz": 4)", "5 indices but 4 entries"},
        {R"("data_types": {"values": "complex[float64]"})", "complex values are two each"},
        {R"("data_types": {"values": "iso[float64]"})", "must hold one value, not 5"},
        {R"("fill": 1)", "fill is 1"},
        {R"("fill": true)", "no dataset fill_value"},
        {R"("structure": "banded")", "banded"},
        {R"("structure": "symmetric_lower", "shape": [3, 4])", "needs a square shape"}};
    for (const std::string& format : {csr, coo})
        for (const auto& [keys, reason] : refusals)  // Of two equal keys, the later counts.
            EXPECT_THAT(refusal_of(std::string(format).append(", ").append(keys)), HasSubstr(reason));
    EXPECT_THAT(refusal_of(csr + R"(, "fill": true)", put("/fill_value", {2})), HasSubstr("fill value is 2"));
    EXPECT_THAT(refusal_of(csr + R"(, "shape": [2, 3])"), HasSubstr("pointers_to_1 has 4 values"));
    EXPECT_THAT(refusal_of(coo, put("/values", {1})), HasSubstr("5 indices but 1 values"));
    EXPECT_THAT(refusal_of(coo, put("/indices_0", {0})), HasSubstr("5 indices but 1 in indices_0"));
    EXPECT_THAT(refusal_of(coo, put("/indices_0", {0, 0, 1, 2, 3})), HasSubstr("row index 3 at position 4"));
    build([](auto& file) { file.text_dataset("/binsparse", std::string(2'000'000, ' '), false); });
    EXPECT_THAT(refusal(), HasSubstr("at most 1048576 bytes"));
}

}  // namespace
}  // namespace krylith::test
