# Builds the package in <build>/python/krylith. Only `--component python` installs it, as pip does.

if(NOT KRYLITH_PYTHON)
    message(STATUS "Krylith: Python module off, because KRYLITH_PYTHON is off")
    return()
endif()

function(krylith_require_scipy result python)
    execute_process(COMMAND "${python}" -c "import scipy" RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
    if(failed)
        set(${result} FALSE PARENT_SCOPE)
    endif()
endfunction()
# Of several interpreters on the PATH, the one with SciPy is the one that will use the module.
if(NOT Python_EXECUTABLE)
    find_program(KRYLITH_PYTHON_WITH_SCIPY python3 VALIDATOR krylith_require_scipy)
    if(KRYLITH_PYTHON_WITH_SCIPY)
        set(Python_EXECUTABLE "${KRYLITH_PYTHON_WITH_SCIPY}")
    endif()
endif()

set(need QUIET)
if(SKBUILD)
    set(need REQUIRED)
endif()
find_package(Python 3.10 ${need} COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
    message(STATUS "Krylith: Python module off, because Python 3.10 or newer was not found with its headers")
    return()
endif()
find_package(pybind11 2.10 ${need} CONFIG HINTS "${Python_SITELIB}")
if(NOT pybind11_FOUND)
    message(STATUS "Krylith: Python module off, because pybind11 2.10 or newer was not found")
    return()
endif()
message(STATUS "Krylith: Python module on, for ${Python_EXECUTABLE} with pybind11 ${pybind11_VERSION}")

set(package "${PROJECT_BINARY_DIR}/python/krylith")
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
Python_add_library(krylith_python MODULE WITH_SOABI binding.cpp)
target_link_libraries(krylith_python PRIVATE krylith_interface pybind11::headers)
target_compile_options(krylith_python PRIVATE -O1)  # It does no arithmetic, and compiles faster so.
target_link_options(krylith_python PRIVATE "LINKER:--version-script=${exports}")
set_target_properties(krylith_python PROPERTIES
    OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY "${package}" LINK_DEPENDS "${exports}"
    INSTALL_RPATH_USE_LINK_PATH ON KRYLITH_INTERPRETER "${Python_EXECUTABLE}")

file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/krylith" krylith/*.py krylith/*.pyi krylith/py.typed)
file(MAKE_DIRECTORY "${package}")
foreach(source IN LISTS sources)
    file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/krylith/${source}" "${package}/${source}" SYMBOLIC)
    install(FILES "krylith/${source}" DESTINATION krylith COMPONENT python EXCLUDE_FROM_ALL)
endforeach()
install(TARGETS krylith_python LIBRARY DESTINATION krylith COMPONENT python EXCLUDE_FROM_ALL)
