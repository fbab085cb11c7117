# One build description for both `colcon build` and `pip install` (setup.py calls this).
cmake_minimum_required(VERSION 3.20)
project(lvs_ros C CXX)
option(LVS_PIP_BUILD "Set by setup.py, which ships src/lvs_ros itself" OFF)

set(deps builtin_interfaces std_msgs)
foreach(pkg ament_cmake ament_cmake_python rosidl_default_generators ${deps})
  find_package(${pkg} REQUIRED)
endforeach()

# The PyPI ROS wheels export include paths of the machine that built them. Drop the
# ones that don't exist here. This changes nothing on an apt or RoboStack install.
foreach(pkg ${deps} service_msgs)
  find_package(${pkg} QUIET)  # Humble has no service_msgs
  set(target ${pkg}::${pkg}__rosidl_generator_py)
  if(TARGET ${target})
    get_target_property(dirs ${target} INTERFACE_INCLUDE_DIRECTORIES)
    foreach(dir IN LISTS dirs)
      if(IS_ABSOLUTE "${dir}" AND NOT EXISTS "${dir}")
        list(REMOVE_ITEM dirs "${dir}")
        set_property(TARGET ${target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "${dirs}")
      endif()
    endforeach()
  endif()
endforeach()

file(GLOB interfaces RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${deps})

function(install_launcher template module path)
  file(CONFIGURE OUTPUT "launchers/${path}" CONTENT "${template}" @ONLY)
  file(CHMOD "${PROJECT_BINARY_DIR}/launchers/${path}" PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  get_filename_component(dir "${path}" DIRECTORY)
  install(PROGRAMS "${PROJECT_BINARY_DIR}/launchers/${path}" DESTINATION "${dir}")
endfunction()

# Installs a command in bin/, and in lib/lvs_ros/ for `ros2 run` and launch files.
function(install_command command executable module)
  if(LVS_PIP_BUILD)  # pip writes bin/ itself, from setup.py's entry points
    set(launcher "#!/bin/sh\nexec \"$(dirname \"$0\")/../../bin/${command}\" \"$@\"\n")
  else()
    set(launcher "#!/usr/bin/env python3\nfrom lvs_ros.@module@ import main\n\nmain()\n")
    install_launcher("${launcher}" ${module} bin/${command})
  endif()
  install_launcher("${launcher}" ${module} lib/${PROJECT_NAME}/${executable})
endfunction()

install_command(lvs lvs cli.main)
foreach(node rsu vehicle processing_center gnss_gate)
  string(REPLACE "_" "-" command "lvs-${node}")
  install_command(${command} ${node} nodes.${node})
endforeach()

if(NOT LVS_PIP_BUILD)
  # Not ament_python_install_package(): rosidl already called it for this name. Our modules go
  # beside the generated ones. rosidl owns __init__.py, so ours must hold no API.
  ament_get_python_install_dir(python_dir)
  file(GLOB_RECURSE modules RELATIVE "${PROJECT_SOURCE_DIR}/src" CONFIGURE_DEPENDS src/lvs_ros/*)
  list(FILTER modules EXCLUDE REGEX "__pycache__|^lvs_ros/__init__.py$")
  foreach(module IN LISTS modules)  # file by file, so that --symlink-install links them
    get_filename_component(dir "${module}" DIRECTORY)
    install(FILES "src/${module}" DESTINATION "${python_dir}/${dir}")
  endforeach()
endif()

install(DIRECTORY launch config DESTINATION share/${PROJECT_NAME} PATTERN "__pycache__" EXCLUDE)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
