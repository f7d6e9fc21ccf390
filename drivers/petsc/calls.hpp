#pragma once

#include <span>

#include <petscksp.h>

#include "solver/errors.hpp"

#ifndef PETSC_USE_REAL_DOUBLE
#error "Krylith needs a PETSc that was built in double precision"
#endif

// Between PETSc's error codes and arrays, and C++.
namespace krylith::petsc {

inline constexpr int scalar_parts = PetscDefined(USE_COMPLEX) ? 2 : 1;
inline constexpr auto success = static_cast<PetscErrorCode>(0);

// PETSc has reported it already.
struct Failure : std::exception {
    explicit Failure(PetscErrorCode error) : code(error) {}
    const char* what() const noexcept override { return "a call to PETSc failed"; }

    PetscErrorCode code;
};

inline void check(PetscErrorCode code) {
    if (code != success) throw Failure(code);
}

template <class Handle>
PetscObject object(Handle handle) {
    return reinterpret_cast<PetscObject>(handle);
}

// Krylith's errors come on every rank, and so become collective ones of PETSc's.
template <class Handle, class Work>
PetscErrorCode guarded(Handle handle, const Work& work) noexcept {
    try {
        work();
        return success;
    } catch (const Failure& failure) {
        return failure.code;
    } catch (const Error& error) {
        SETERRQ(PetscObjectComm(object(handle)),
                error.kind() == ErrorKind::input ? PETSC_ERR_ARG_WRONG : PETSC_ERR_LIB, "Krylith: %s",
                error.what());
    } catch (const std::exception& error) {
        SETERRQ(PETSC_COMM_SELF, PETSC_ERR_LIB, "Krylith: %s", error.what());
    }
}

// A vector's values on this rank, for as long as this lives. T is double, or const double.
template <class T>
class Values : public std::span<T> {
public:
    explicit Values(Vec vector) : vector_(vector) {
        PetscInt count = 0;
        check(VecGetLocalSize(vector, &count));
        if constexpr (std::is_const_v<T>)
            check(VecGetArrayRead(vector, &first_));
        else
            check(VecGetArray(vector, &first_));
        static_cast<std::span<T>&>(*this) = {reinterpret_cast<T*>(first_), std::size_t(count) * scalar_parts};
    }
    Values(const Values&) = delete;
    Values& operator=(const Values&) = delete;
    ~Values() {
        if constexpr (std::is_const_v<T>)
            static_cast<void>(VecRestoreArrayRead(vector_, &first_));
        else
            static_cast<void>(VecRestoreArray(vector_, &first_));
    }

private:
    Vec vector_;
    std::conditional_t<std::is_const_v<T>, const PetscScalar, PetscScalar>* first_ = nullptr;
};

// Destroys its object.
template <class Handle>
struct Owned {
    Owned() = default;
    Owned(const Owned&) = delete;
    Owned& operator=(const Owned&) = delete;
    ~Owned() { static_cast<void>(PetscObjectDestroy(reinterpret_cast<PetscObject*>(&handle))); }

    Handle handle = nullptr;
};

}  // namespace krylith::petsc
