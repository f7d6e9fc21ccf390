add_library(krylith_sundials SHARED sundials.cpp)
add_library(Krylith::sundials ALIAS krylith_sundials)
target_include_directories(krylith_sundials PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_link_libraries(krylith_sundials PUBLIC Krylith::krylith SUNDIALS::sunmatrixsparse PRIVATE krylith_flags)
set_target_properties(krylith_sundials PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${KRYLITH_SOVERSION}
    LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_link_options(krylith_sundials PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
