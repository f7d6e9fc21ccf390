# Sets KRYLITH_HAS_FORTRAN, and says why.

set(KRYLITH_HAS_FORTRAN OFF)
if(NOT KRYLITH_FORTRAN)
    message(STATUS "Krylith: Fortran module off, because KRYLITH_FORTRAN is off")
    return()
endif()
include(CheckLanguage)
check_language(Fortran)
if(NOT CMAKE_Fortran_COMPILER)
    unset(CMAKE_Fortran_COMPILER CACHE)  # Look again next time: one may have been installed since.
    message(STATUS "Krylith: Fortran module off, because no Fortran compiler was found")
    return()
endif()
enable_language(Fortran)
set(KRYLITH_HAS_FORTRAN ON)
message(STATUS "Krylith: Fortran module on, for ${CMAKE_Fortran_COMPILER_ID} ${CMAKE_Fortran_COMPILER_VERSION}")
