cmake_minimum_required(VERSION 3.20)
project(tomatobot NONE)
find_package(ament_cmake_core REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_program(CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" REQUIRED)
option(TOMATOBOT_REALSENSE "Open a RealSense without its ROS driver; needs librealsense 2.56.5" OFF)

file(REAL_PATH "${CMAKE_CURRENT_SOURCE_DIR}/../.." checkout)
set(features ros)
if(TOMATOBOT_REALSENSE)
  set(features ros,realsense)
endif()
set(profile release)
set(profile_folder release)
if(CMAKE_BUILD_TYPE STREQUAL Debug)
  set(profile dev)
  set(profile_folder debug)
endif()

ament_package_xml()
set(interfaces ${tomatobot_BUILD_DEPENDS})
list(FILTER interfaces INCLUDE REGEX "_(msgs|srvs)$")
# r2r regenerates its bindings only when this list changes, so our interfaces' content is made part of it.
file(GLOB definitions CONFIGURE_DEPENDS "${checkout}/ros/tomatobot_msgs/*/*")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${definitions})
foreach(definition ${definitions})
  file(MD5 "${definition}" digest)
  string(MD5 all_definitions "${all_definitions}${digest}")
endforeach()
list(JOIN interfaces "$<SEMICOLON>" filter)

add_custom_target(program ALL VERBATIM USES_TERMINAL
  COMMAND "${CMAKE_COMMAND}" -E env "IDL_PACKAGE_FILTER=${filter}$<SEMICOLON>${all_definitions}"
    "${CARGO}" build --quiet --locked --manifest-path "${checkout}/Cargo.toml" --target-dir cargo
    --profile ${profile} --features ${features}
  COMMAND Python3::Interpreter -B "${checkout}/setup/package.py" runtime runtime)

install(PROGRAMS "${CMAKE_CURRENT_BINARY_DIR}/cargo/${profile_folder}/tomatobot" DESTINATION lib/tomatobot)
install(DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/runtime/" DESTINATION lib/tomatobot)
install(DIRECTORY "${checkout}/launch" DESTINATION share/tomatobot)
install(DIRECTORY "${checkout}/sim/robot" DESTINATION share/tomatobot/sim)
ament_package()
