# Builds llama-server against the libraries that teamrace itself loads.
# LLAMA is llama.cpp's source tree, and LIBRARIES is the folder of the installed libraries.
cmake_minimum_required(VERSION 3.21)
project(peers C CXX)

set(PROJECT_SOURCE_DIR ${LLAMA})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(LLAMA_VERSION_MAJOR 1)
set(LLAMA_VERSION_BASE 1.0.0)
set(LLAMA_VERSION 1.0.0)
set(LLAMA_BUILD_NUMBER 0)
set(LLAMA_BUILD_COMMON ON)
set(LLAMA_SUBPROCESS ON)
list(APPEND CMAKE_MODULE_PATH ${LLAMA}/cmake)
function(llama_add_compile_flags) # In llama.cpp it adds only warnings and sanitisers.
endfunction()
include(${LLAMA}/cmake/license.cmake)
include(GNUInstallDirs)
find_package(Threads REQUIRED)

# The program is installed one folder below the libraries.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
if(APPLE)
    set(CMAKE_INSTALL_RPATH "@loader_path/..")
else()
    set(CMAKE_INSTALL_RPATH "$ORIGIN/..")
    add_link_options(LINKER:--allow-shlib-undefined)
endif()

foreach(name llama ggml ggml-base)
    find_library(found_${name} ${name} PATHS ${LIBRARIES} NO_DEFAULT_PATH REQUIRED)
    add_library(${name} INTERFACE)
    target_link_libraries(${name} INTERFACE ${found_${name}})
endforeach()
target_include_directories(ggml INTERFACE ${LLAMA}/ggml/include)
target_include_directories(llama INTERFACE ${LLAMA}/include)
target_link_libraries(ggml INTERFACE ggml-base)
target_link_libraries(llama INTERFACE ggml)

foreach(folder vendor common tools/mtmd ui/apps/chat tools/server)
    add_subdirectory(${LLAMA}/${folder} ${folder} EXCLUDE_FROM_ALL)
endforeach()
