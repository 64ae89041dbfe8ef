cmake_minimum_required(VERSION 3.25)
project(fit_model LANGUAGES CXX)

find_package(opfit 0.1 REQUIRED)

add_executable(fit_model main.cpp)
target_link_libraries(fit_model PRIVATE opfit::opfit)
