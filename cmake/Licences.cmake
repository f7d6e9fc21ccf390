# krylith_install_licences(FOLDER [INSTALL_OPTION...]): the full texts behind NOTICE, where this machine keeps
# them as Debian does.
function(krylith_install_licences folder)
    foreach(package IN ITEMS libcli11-dev libeigen3-dev libfmt-dev libsuitesparse-dev nlohmann-json3-dev pybind11-dev)
        install(FILES /usr/share/doc/${package}/copyright DESTINATION "${folder}" RENAME ${package} OPTIONAL ${ARGN})
    endforeach()
    foreach(licence IN ITEMS Apache-2.0 LGPL-2.1 MPL-2.0)
        install(FILES /usr/share/common-licenses/${licence} DESTINATION "${folder}" OPTIONAL ${ARGN})
    endforeach()
endfunction()
