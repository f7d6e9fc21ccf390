#include "tests/io/reading.hpp"

// Other programs' dumps. tests/python/test_dumps.py has those that SciPy writes.
namespace krylith::test {
namespace {

using testing::HasSubstr;

struct Dumps : Reading {
    std::string sample(const std::string& name) const {
        return folder.read(project_file("tests/io/samples/" + name));
    }

    const Dense unsymmetric{{4, 1.5}, {0, -3}};
    const std::vector<std::string> binary_samples{"A.npz",
#ifdef KRYLITH_HAS_MATIO
                                                  "A_v5.mat"
#endif
    };
};

TEST_F(Dumps, TheSamplesHoldOneMatrix) {
    std::vector<std::string> names = binary_samples;
    names.insert(names.end(), {"IJ.A.00000", "triplets.txt"});
    for (const std::string& name : names)
        EXPECT_EQ(dense(system_in(sample(name)).A), (Dense{{4, -1, 0}, {-1, 4, -1}, {0, -1, 4}})) << name;
}

TEST_F(Dumps, ABinaryOneThatIsCutShortIsRefused) {
    for (const std::string& name : binary_samples)
        for (const std::string bytes = sample(name); const std::size_t lost : {1, 8, 40})
            EXPECT_THAT(refusal_of(bytes.substr(0, bytes.size() - lost)), HasSubstr("damaged or cut short"))
                << name;
}

TEST_F(Dumps, TripletsAsPeopleAndSpreadsheetsSaveThem) {
    for (const char* text :
         {"1 1 4\n1 2 1.5\n2 2 -3",
          "0\t0\t4\n\n0\t1\t1.5D0\n1\t1\t-3\n",
          "\xEF\xBB\xBFRow,Col,Value\r\n1,1,4\r\n1,2,1.5\r\n2,2,-3\r\n,,\r\n",
          "sep=;\nZeile;Spalte;Wert\n1;1;4\n1;2;1,5\n2;2;-3\n",
          "Step 12, unit 3\n\n\"i\",\"j\",\"v\"\n\"1\",\"1\",\"4\",\n1,2,\"1.5\",\n\"2\",2,\"-3\",\n",
          ",row,col,data\n0,0,0,4\n1,0,1,1.5\n2,1,1,-3\n",
          "value, column, row\n4, 1, 1\n1.5, 2, 1\n-3, 2, 2\n",
          "# col row val\n1 1 4\n2 1 1.5 % upper\n2 2 -3\n",
          "2 2 3\n1 1 4\n1 2 1.5\n2 2 -3\n",
          "2 2 -3\r1 2 1.5\r1 1 1\r1 1 3\r",
          "1.0e+00 1.0e+00 4\n1 2 +1.5\n2 2 -3\n",
          "size: 2 2\n#1,1,9\n#Mind!\n1,1,4.# kept\n1,2,1.5#Upper\n2,2,-3\n",
          "name,row,col,value\n,,,W/K\nfeed,1,1,4\n#N/A,1,2,1.5\n3,2,2,-3\n",
          "col,row,value,note\n1,1,4,\n2,1,1.5,upper\n2,2,-3,#N/A\n",
          "col;row;value;note;unit\r\n1;1;4;;\r\n2;1;1,5;a;\r\n2;2;-3;;K\r\n",
          "icol,irow,val\n1,1,4\n2,1,1.5\n2,2,-3\n",
          "# columns: j i v\n1 1 4\n2 1 1.5\n2 2 -3\n",
          "each col row value\n1 1 4\n2 1 1.5\n2 2 -3\n",
          "% size: cols rows nnz\n1 1 4\n1 2 1.5\n2 2 -3\n",
          "Created 2024-05-01 12:00:00\n### ### ###\n1 1 4 #WHY?\t\n##1 1 9\n#STEP 2\n1 2 1.5\n2 2 -3\n",
          "row,col,value\n0,1,2\n0,1,-0.5\n0,0,4\n1,1,-3\n",
          "# name: A\n# type: sparse matrix\n# nnz: 3\n# rows: 2\n# columns: 2\n1 1 4\n1 2 1.5\n2 2 -3\n",
          "# columns and rows of A count from one\n### MATRIX ###\n### STEP 12\n1 1 4\n1 2 1.5\n2 2 -3\n",
          "# Matrix A in row column format\n# col row value\n1 1 4\n2 1 1.5\n2 2 -3\n",
          "# columns=2 rows=2 nnz=3\n1 1 4\n1 2 1.5\n2 2 -3\n",
          "   (1,1)   4\n   (1,2)   1.5\n   (2,2)   -3\n"})
        EXPECT_EQ(dense(system_in(text).A), unsymmetric) << text;
    for (const std::string parts :
         {"real,imag", "real,img", "value_re,value_im", "val_real,val_imag", "Re(A),Im(A)"})
        EXPECT_THAT(whole(system_in("i,j," + parts + "\n1,1,2,3\n").A.value), testing::ElementsAre(2, 3))
            << parts;
}

TEST_F(Dumps, TripletsSayWhatWasAssumed) {
    EXPECT_EQ(system_in("1 3 1\n2 2 1\n").note,
              "triplets that count from 1, since no index is 0; the size is 3 by 3, from the largest index");
    EXPECT_EQ(system_in("0 3 1\n2 2 1\n").note,
              "triplets that count from 0, since an index is 0; the size is 4 by 4, from the largest index");
    EXPECT_THAT(system_in("Spalte Zeile Wert\n1 1 1\n").note, HasSubstr("no header is recognised"));
}

TEST_F(Dumps, DamagedOrAmbiguousTripletsAreRefusedWithTheLine) {
    for (const auto& [text, cause] :
         {std::pair{"1 1 4\n1 2\n", ":2: expected row, column and value"},
          {"1 1 4\n1 2 1,5\n", ":2: \"1,5\" has a comma"},
          {"1,1,4\n1,2,1,5\n", ":2: expected row"},
          {"1;1;1.200\n2;2;1,5\n", ":2: the file's numbers have both"},
          {"1 1 4 2\n2 2 4 2\n", "name them in a header"},
          {"1,1,4\n1,2,(1.5)\n", ":2: \"(1.5)\" is not a number"},
          {"(1,1) 4\n(1,2) (1.5)\n", ":2: "},
          {"row,col,value\n1,1,#DIV/0!\n", ":2: cell 3 holds \"#DIV/0!\""},
          {"row,col,value\n1,2,#DIV/0!\n", ":2: expected row, column and value"},
          {"1,1,4\n#REF!,1,4\n2,2,4\n", ":2: cell 1 holds \"#REF!\""},
          {"1;1;4\n\"#BEZUG!\";#BEZUG!;4\n2;2;4\n", ":2: cell 1 holds \"#BEZUG!\""},
          {"#N/A\t1\t4\n2\t2\t4\n", ":1: the row \"#N/A\" is not a number"},
          {"1,1,4\n2,2,-1.#IND00\n", ":2: \"-1.#IND00\" is not a number"},
          {"1 1 1.#INF\n2 2 4\n", ":1: \"1.#INF\" is not a number"},
          {"1;1;4\n2;2;1,#QNAN\n", ":2: \"1.#QNAN\" is not a number"},
          {"row,col,value\nNA,1,4\n2,2,4\n", ":2: the row \"NA\" is not a number"},
          {"row,col,value\nNaN,NaN,NaN\n2,2,4\n", ":2: the row \"NaN\" is not a number"},
          {"value,row,col\nNA,1,1\n4,2,2\n", ":2: \"NA\" is not a number"},
          {"1 1 4\n#REF! 2 1\n", ":2: cell 1 holds"},
          {"1,1,4\n###,2,1\n", ":2: cell 1 holds"},
          {"1;1;4\n#YOK;2;1,5\n", ":2: cell 1 holds"},
          {"Err:502,2,1\n1,1,4\n", ":1: the row"},
          {"<NA>,<NA>,1\n1,1,4\n", ":1: the row"},
          {"***** ***** 1\n1 1 4\n", ":1: the row"},
          {"0,1,2\n0,0,4\n1,1,4\n", ":1: this could be an entry, or pandas' header"},
          {"row,col,real,impart\n1,1,2,3\n", "name them in a header"},
          {"row,col,value,step\n1,1,4,7\n2,4,7\n", ":3: expected a cell under each name"},
          {"# name: A\n1 1 4\n\n# name: M\n1 1 1\n", ":4: a second variable"},
          {"# type: sparse matrix\n# nnz: 3\n1 1 4\n2 2 1\n", "states 3 entries, but has 2"},
          {"# row col value (complex)\n1 1 2 3\n", "name them in a header"},
          {"l 1 4\n2 2 4\n", ":1: the row \"l\" is not a number; if the line is a title"},
          {"1,1,450%\n", ":1: \"450%\" is not a number"},
          {"1;1;450 %\n", ":1: cell 3 holds"},
          {"   1.0e+03 *\n\n   (1,1)   4\n", ":1: this scales the numbers"},
          {"2 2 4\n1 1 4\n1 2 1\n2 1 1\n", ":1: this looks like a size line for 4 entries, but 3"},
          {"row,col,value1,value2\n1,1,2,3\n", "name them in a header"},
          {"1,1,4\n,2,1\n", ":2: cell 1 holds"},
          {"1 1 4\n2.5 1 1\n", ":2: the row \"2.5\" is not a whole"},
          {"1 1 4\n-1 1 1\n", ":2: the row -1 is not from 0"},
          {"1 1 4\n2 2 nan\n", ":2: \"nan\" is not finite"},
          {"1 1 nan\n2 2 1\n", ":1: \"nan\" is not finite"},
          {"3 3 7\n1 1 4\n2 2 1\n", ":1: this looks like a size line for 7 entries, but 2"},
          {"1 1 4\n999999999 1 1\n", "too large for 2 entries"},
          {"1 1 4\nrow col value\n", ":2: the row \"row\" is not"}})
        EXPECT_THAT(refusal_of(text), HasSubstr(cause)) << text;
}

TEST_F(Dumps, HypresPartsMakeOneSystemAndAMissingOneIsNoticed) {
    const std::string stem = folder.path("IJ.A");
    const auto read = [&](const std::string& name) { return dense(io::read_system(world(), name).A); };
    folder.write("IJ.A.00000", "1 1 1 1\n1 1 4.0e+00\n1 2 1.5e+00\n");
    EXPECT_THAT(refusal([&] { read(stem); }),
                HasSubstr(":3: column 2 is outside those of the 1 files found"));
    folder.write("IJ.A.00002", "2 2 2 2\n2 2 -3.0e+00\n");
    folder.write("IJ.A.00001", "2 1 2 1\n");
    EXPECT_EQ(read(stem), unsymmetric);
    EXPECT_EQ(read(stem + ".00002"), unsymmetric);
    folder.write("IJ.A.00000", "1 1 1 1\n1 1 4.0e+00\n1 2 1.5\n");
    EXPECT_EQ(read(stem), unsymmetric);
    folder.write("IJ.A.00000", "1 1 1 1\n1 1 4.0e+00\n1 2 1.5e+0");
    EXPECT_THAT(refusal([&] { read(stem); }), HasSubstr("seems cut short"));
    folder.write("IJ.A.00001", "2 2 2 2\n");
    EXPECT_THAT(refusal([&] { read(stem); }), HasSubstr("00002:1: its rows start at 2, and not at 3"));

    folder.write("IJ.b.00000", "0 0\n0 7.0\n");
    const std::string last = folder.write("IJ.b.00001", "1 2\n1 8.0\n2 9.0\n");
    const auto read_b = [&] {
        return columns_of(io::read_vectors(world(), last, io::Role::rhs, Partition::even(world(), 3), ""));
    };
    EXPECT_EQ(read_b(), (Dense{{7, 8, 9}}));
    folder.write("IJ.b.00001", "1 2\n1 8.0\n");
    EXPECT_THAT(refusal(read_b), HasSubstr("1 values for 2 rows"));
}

}  // namespace
}  // namespace krylith::test
