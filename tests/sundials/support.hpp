#pragma once

#include <cmath>
#include <memory>
#include <span>
#include <vector>

#include <gmock/gmock.h>
#include <krylith/sundials.h>
#include <nvector/nvector_serial.h>
#include <sunlinsol/sunlinsol_klu.h>

inline std::span<double> values(N_Vector v) {
    return {N_VGetArrayPointer(v), static_cast<std::size_t>(N_VGetLength(v))};
}

// Owns the SUNDIALS objects of one test.
class Objects {
public:
    SUNContext context = nullptr;

    Objects() { SUNContext_Create({}, &context); }
    Objects(const Objects&) = delete;
    Objects& operator=(const Objects&) = delete;
    ~Objects() {
        while (!owned_.empty()) owned_.pop_back();
        SUNContext_Free(&context);
    }

    template <class T, class Free>
    T* own(T* object, Free free) {
        owned_.emplace_back(object, free);
        return object;
    }
    N_Vector vector(const std::vector<double>& from) {
        N_Vector v = own(N_VNew_Serial(static_cast<sunindextype>(from.size()), context), N_VDestroy);
        std::copy(from.begin(), from.end(), values(v).begin());
        return v;
    }
    N_Vector vector(int size, double value) { return vector(std::vector<double>(size, value)); }
    SUNMatrix matrix(int size, int entries, int type = CSR_MAT) {
        return own(SUNSparseMatrix(size, size, entries, type, context), SUNMatDestroy);
    }
    // Krylith with these options, or KLU if there are none.
    SUNLinearSolver solver(N_Vector y, SUNMatrix A, const char* options) {
        if (options == nullptr) return own(SUNLinSol_KLU(y, A, context), SUNLinSolFree);
        SUNLinearSolver made = own(SUNLinSol_Krylith(y, A, context), SUNLinSolFree);
        EXPECT_EQ(SUNLinSol_KrylithSetOptions(made, options), 0) << SUNLinSol_KrylithLastError(made);
        return made;
    }

private:
    std::vector<std::shared_ptr<void>> owned_;
};

constexpr const char* klu = nullptr;
