<?xml version='1.0' encoding='utf-8'?>
<robot name="yumi">
  <!-- Written by make.py; edit that instead. -->
  <link name="body">
    <inertial>
      <mass value="1" />
      <inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/body_0_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/body_0_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/body_1_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/body_1_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/body_2_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/body_2_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/body_3_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/body_3_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/body_4_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/body_4_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/body_5_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/body_5_collision.stl" />
      </geometry>
    </collision>
  </link>
  <link name="left_link_1">
    <inertial>
      <mass value="1" />
      <inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/link_1_0_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_1_0_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/link_1_1_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_1_1_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/link_1_2_visual.stl" />
      </geometry>
      <material name="grey">
        <color rgba="0.24 0.26 0.29 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_1_2_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/link_1_3_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
  </link>
  <joint name="left_axis_1" type="revolute">
    <parent link="body" />
    <child link="left_link_1" />
    <origin xyz="0.05355 0.0725 0.41492" rpy="0.9781 -0.5716 2.318" />
    <axis xyz="0 0 1" />
    <limit lower="-2.94088" upper="2.94088" velocity="3.141593" effort="30" />
  </joint>
  <link name="left_link_2">
    <inertial>
      <mass value="1" />
      <inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/link_2_0_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_2_0_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/link_2_1_visual.stl" />
      </geometry>
      <material name="grey">
        <color rgba="0.24 0.26 0.29 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_2_1_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/link_2_2_visual.stl" />
      </geometry>
      <material name="grey">
        <color rgba="0.24 0.26 0.29 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_2_2_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/link_2_3_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_2_3_collision.stl" />
      </geometry>
    </collision>
  </link>
  <joint name="left_axis_2" type="revolute">
    <parent link="left_link_1" />
    <child link="left_link_2" />
    <origin xyz="0.03 0 0.1" rpy="1.57079633 0 0" />
    <axis xyz="0 0 1" />
    <limit lower="-2.504547" upper="0.7592182" velocity="3.141593" effort="30" />
  </joint>
  <link name="left_link_3">
    <inertial>
      <mass value="1" />
      <inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/link_3_0_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_3_0_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/link_3_1_visual.stl" />
      </geometry>
      <material name="grey">
        <color rgba="0.24 0.26 0.29 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_3_1_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/link_3_2_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
  </link>
  <joint name="left_axis_7" type="revolute">
    <parent link="left_link_2" />
    <child link="left_link_3" />
    <origin xyz="-0.03 0.17283 0" rpy="-1.57079633 0 0" />
    <axis xyz="0 0 1" />
    <limit lower="-2.94088" upper="2.94088" velocity="3.141593" effort="30" />
  </joint>
  <link name="left_link_4">
    <inertial>
      <mass value="1" />
      <inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/link_4_0_visual.stl" />
      </geometry>
      <material name="grey">
        <color rgba="0.24 0.26 0.29 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_4_0_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/link_4_1_visual.stl" />
      </geometry>
      <material name="grey">
        <color rgba="0.24 0.26 0.29 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_4_1_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/link_4_2_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_4_2_collision.stl" />
      </geometry>
    </collision>
  </link>
  <joint name="left_axis_3" type="revolute">
    <parent link="left_link_3" />
    <child link="left_link_4" />
    <origin xyz="-0.0405 0 0.07867" rpy="1.57079633 -1.57079633 0" />
    <axis xyz="0 0 1" />
    <limit lower="-2.155482" upper="1.396263" velocity="3.141593" effort="30" />
  </joint>
  <link name="left_link_5">
    <inertial>
      <mass value="1" />
      <inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/link_5_0_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_5_0_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/link_5_1_visual.stl" />
      </geometry>
      <material name="grey">
        <color rgba="0.24 0.26 0.29 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_5_1_collision.stl" />
      </geometry>
    </collision>
  </link>
  <joint name="left_axis_4" type="revolute">
    <parent link="left_link_4" />
    <child link="left_link_5" />
    <origin xyz="0.0405 0.16461 0" rpy="-1.57079633 0 0" />
    <axis xyz="0 0 1" />
    <limit lower="-5.061455" upper="5.061455" velocity="6.981317" effort="30" />
  </joint>
  <link name="left_link_6">
    <inertial>
      <mass value="1" />
      <inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/link_6_0_visual.stl" />
      </geometry>
      <material name="grey">
        <color rgba="0.24 0.26 0.29 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_6_0_collision.stl" />
      </geometry>
    </collision>
  </link>
  <joint name="left_axis_5" type="revolute">
    <parent link="left_link_5" />
    <child link="left_link_6" />
    <origin xyz="-0.027 0 0.10039" rpy="1.57079633 0 0" />
    <axis xyz="0 0 1" />
    <limit lower="-1.53589" upper="2.408554" velocity="6.981317" effort="30" />
  </joint>
  <link name="left_link_7">
    <inertial>
      <mass value="1" />
      <inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/link_7_0_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_7_0_collision.stl" />
      </geometry>
    </collision>
  </link>
  <joint name="left_axis_6" type="revolute">
    <parent link="left_link_6" />
    <child link="left_link_7" />
    <origin xyz="0.027 0.029 0" rpy="-1.57079633 0 0" />
    <axis xyz="0 0 1" />
    <limit lower="-3.996804" upper="3.996804" velocity="6.981317" effort="30" />
  </joint>
  <link name="left_palm">
    <inertial>
      <mass value="1" />
      <inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/palm_0_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/palm_0_collision.stl" />
      </geometry>
    </collision>
  </link>
  <joint name="left_tool0" type="fixed">
    <parent link="left_link_7" />
    <child link="left_palm" />
    <origin xyz="0 0 0.007" rpy="0 0 3.14159265" />
  </joint>
  <link name="left_finger_a">
    <inertial>
      <mass value="1" />
      <inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/finger_0_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/finger_0_collision.stl" />
      </geometry>
    </collision>
  </link>
  <joint name="left_finger_a_slide" type="prismatic">
    <parent link="left_palm" />
    <child link="left_finger_a" />
    <origin xyz="0 -0.0062 0.0837" rpy="0 0 0" />
    <axis xyz="-1 0 0" />
    <limit lower="0" upper="0.025" velocity="0.025" effort="20" />
  </joint>
  <link name="left_finger_b">
    <inertial>
      <mass value="1" />
      <inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/finger_0_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/finger_0_collision.stl" />
      </geometry>
    </collision>
  </link>
  <joint name="left_finger_b_slide" type="prismatic">
    <parent link="left_palm" />
    <child link="left_finger_b" />
    <origin xyz="0 0.0062 0.0837" rpy="0 0 3.14159265" />
    <axis xyz="-1 0 0" />
    <limit lower="0" upper="0.025" velocity="0.025" effort="20" />
  </joint>
  <link name="right_link_1">
    <inertial>
      <mass value="1" />
      <inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/link_1_0_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_1_0_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/link_1_1_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_1_1_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/link_1_2_visual.stl" />
      </geometry>
      <material name="grey">
        <color rgba="0.24 0.26 0.29 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_1_2_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/link_1_3_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
  </link>
  <joint name="right_axis_1" type="revolute">
    <parent link="body" />
    <child link="right_link_1" />
    <origin xyz="0.05355 -0.0725 0.41492" rpy="-0.9795 -0.5682 -2.3155" />
    <axis xyz="0 0 1" />
    <limit lower="-2.94088" upper="2.94088" velocity="3.141593" effort="30" />
  </joint>
  <link name="right_link_2">
    <inertial>
      <mass value="1" />
      <inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/link_2_0_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_2_0_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/link_2_1_visual.stl" />
      </geometry>
      <material name="grey">
        <color rgba="0.24 0.26 0.29 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_2_1_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/link_2_2_visual.stl" />
      </geometry>
      <material name="grey">
        <color rgba="0.24 0.26 0.29 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_2_2_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/link_2_3_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_2_3_collision.stl" />
      </geometry>
    </collision>
  </link>
  <joint name="right_axis_2" type="revolute">
    <parent link="right_link_1" />
    <child link="right_link_2" />
    <origin xyz="0.03 0 0.1" rpy="1.57079633 0 0" />
    <axis xyz="0 0 1" />
    <limit lower="-2.504547" upper="0.7592182" velocity="3.141593" effort="30" />
  </joint>
  <link name="right_link_3">
    <inertial>
      <mass value="1" />
      <inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/link_3_0_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_3_0_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/link_3_1_visual.stl" />
      </geometry>
      <material name="grey">
        <color rgba="0.24 0.26 0.29 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_3_1_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/link_3_2_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
  </link>
  <joint name="right_axis_7" type="revolute">
    <parent link="right_link_2" />
    <child link="right_link_3" />
    <origin xyz="-0.03 0.17283 0" rpy="-1.57079633 0 0" />
    <axis xyz="0 0 1" />
    <limit lower="-2.94088" upper="2.94088" velocity="3.141593" effort="30" />
  </joint>
  <link name="right_link_4">
    <inertial>
      <mass value="1" />
      <inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/link_4_0_visual.stl" />
      </geometry>
      <material name="grey">
        <color rgba="0.24 0.26 0.29 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_4_0_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/link_4_1_visual.stl" />
      </geometry>
      <material name="grey">
        <color rgba="0.24 0.26 0.29 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_4_1_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/link_4_2_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_4_2_collision.stl" />
      </geometry>
    </collision>
  </link>
  <joint name="right_axis_3" type="revolute">
    <parent link="right_link_3" />
    <child link="right_link_4" />
    <origin xyz="-0.0405 0 0.07867" rpy="1.57079633 -1.57079633 0" />
    <axis xyz="0 0 1" />
    <limit lower="-2.155482" upper="1.396263" velocity="3.141593" effort="30" />
  </joint>
  <link name="right_link_5">
    <inertial>
      <mass value="1" />
      <inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/link_5_0_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_5_0_collision.stl" />
      </geometry>
    </collision>
    <visual>
      <geometry>
        <mesh filename="meshes/link_5_1_visual.stl" />
      </geometry>
      <material name="grey">
        <color rgba="0.24 0.26 0.29 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_5_1_collision.stl" />
      </geometry>
    </collision>
  </link>
  <joint name="right_axis_4" type="revolute">
    <parent link="right_link_4" />
    <child link="right_link_5" />
    <origin xyz="0.0405 0.16461 0" rpy="-1.57079633 0 0" />
    <axis xyz="0 0 1" />
    <limit lower="-5.061455" upper="5.061455" velocity="6.981317" effort="30" />
  </joint>
  <link name="right_link_6">
    <inertial>
      <mass value="1" />
      <inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/link_6_0_visual.stl" />
      </geometry>
      <material name="grey">
        <color rgba="0.24 0.26 0.29 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_6_0_collision.stl" />
      </geometry>
    </collision>
  </link>
  <joint name="right_axis_5" type="revolute">
    <parent link="right_link_5" />
    <child link="right_link_6" />
    <origin xyz="-0.027 0 0.10039" rpy="1.57079633 0 0" />
    <axis xyz="0 0 1" />
    <limit lower="-1.53589" upper="2.408554" velocity="6.981317" effort="30" />
  </joint>
  <link name="right_link_7">
    <inertial>
      <mass value="1" />
      <inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/link_7_0_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/link_7_0_collision.stl" />
      </geometry>
    </collision>
  </link>
  <joint name="right_axis_6" type="revolute">
    <parent link="right_link_6" />
    <child link="right_link_7" />
    <origin xyz="0.027 0.029 0" rpy="-1.57079633 0 0" />
    <axis xyz="0 0 1" />
    <limit lower="-3.996804" upper="3.996804" velocity="6.981317" effort="30" />
  </joint>
  <link name="right_palm">
    <inertial>
      <mass value="1" />
      <inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/palm_0_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/palm_0_collision.stl" />
      </geometry>
    </collision>
  </link>
  <joint name="right_tool0" type="fixed">
    <parent link="right_link_7" />
    <child link="right_palm" />
    <origin xyz="0 0 0.007" rpy="0 0 3.14159265" />
  </joint>
  <link name="right_finger_a">
    <inertial>
      <mass value="1" />
      <inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/finger_0_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/finger_0_collision.stl" />
      </geometry>
    </collision>
  </link>
  <joint name="right_finger_a_slide" type="prismatic">
    <parent link="right_palm" />
    <child link="right_finger_a" />
    <origin xyz="0 -0.0062 0.0837" rpy="0 0 0" />
    <axis xyz="-1 0 0" />
    <limit lower="0" upper="0.025" velocity="0.025" effort="20" />
  </joint>
  <link name="right_finger_b">
    <inertial>
      <mass value="1" />
      <inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0" />
    </inertial>
    <visual>
      <geometry>
        <mesh filename="meshes/finger_0_visual.stl" />
      </geometry>
      <material name="white">
        <color rgba="0.86 0.86 0.84 1" />
      </material>
    </visual>
    <collision>
      <geometry>
        <mesh filename="meshes/finger_0_collision.stl" />
      </geometry>
    </collision>
  </link>
  <joint name="right_finger_b_slide" type="prismatic">
    <parent link="right_palm" />
    <child link="right_finger_b" />
    <origin xyz="0 0.0062 0.0837" rpy="0 0 3.14159265" />
    <axis xyz="-1 0 0" />
    <limit lower="0" upper="0.025" velocity="0.025" effort="20" />
  </joint>
</robot>