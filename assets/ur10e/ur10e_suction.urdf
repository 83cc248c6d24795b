<robot name="ur10e">
  <!-- Written by make.py; edit that instead. -->
  <link name="base">
    <visual>
      <origin xyz="0 0 0.036" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.1" length="0.072" />
      </geometry>
    </visual>
    <collision>
      <origin xyz="0 0 0.036" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.1" length="0.072" />
      </geometry>
    </collision>
  </link>
  <link name="link_1">
    <visual>
      <origin xyz="0 0 0.176" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.095" length="0.208" />
      </geometry>
    </visual>
    <collision>
      <origin xyz="0 0 0.176" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.095" length="0.208" />
      </geometry>
    </collision>
    <visual>
      <origin xyz="0 -0.05 0.1807" rpy="1.5707963267948966 0 0" />
      <geometry>
        <cylinder radius="0.09" length="0.1" />
      </geometry>
    </visual>
    <collision>
      <origin xyz="0 -0.05 0.1807" rpy="1.5707963267948966 0 0" />
      <geometry>
        <cylinder radius="0.09" length="0.1" />
      </geometry>
    </collision>
  </link>
  <link name="link_2">
    <visual>
      <origin xyz="0 0 0.19" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.092" length="0.18" />
      </geometry>
    </visual>
    <collision>
      <origin xyz="0 0 0.19" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.092" length="0.18" />
      </geometry>
    </collision>
    <visual>
      <origin xyz="-0.306 0 0.176" rpy="0 1.5707963267948966 0" />
      <geometry>
        <cylinder radius="0.068" length="0.612" />
      </geometry>
    </visual>
    <collision>
      <origin xyz="-0.306 0 0.176" rpy="0 1.5707963267948966 0" />
      <geometry>
        <cylinder radius="0.068" length="0.612" />
      </geometry>
    </collision>
    <visual>
      <origin xyz="-0.6127 0 0.185" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.072" length="0.15" />
      </geometry>
    </visual>
    <collision>
      <origin xyz="-0.6127 0 0.185" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.072" length="0.15" />
      </geometry>
    </collision>
  </link>
  <link name="link_3">
    <visual>
      <origin xyz="0 0 0.037" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.072" length="0.146" />
      </geometry>
    </visual>
    <collision>
      <origin xyz="0 0 0.037" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.072" length="0.146" />
      </geometry>
    </collision>
    <visual>
      <origin xyz="-0.286 0 0.0393" rpy="0 1.5707963267948966 0" />
      <geometry>
        <cylinder radius="0.052" length="0.572" />
      </geometry>
    </visual>
    <collision>
      <origin xyz="-0.286 0 0.0393" rpy="0 1.5707963267948966 0" />
      <geometry>
        <cylinder radius="0.052" length="0.572" />
      </geometry>
    </collision>
    <visual>
      <origin xyz="-0.57155 0 0.042" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.056" length="0.124" />
      </geometry>
    </visual>
    <collision>
      <origin xyz="-0.57155 0 0.042" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.056" length="0.124" />
      </geometry>
    </collision>
  </link>
  <link name="link_4">
    <visual>
      <origin xyz="0 0 0.14" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.052" length="0.07" />
      </geometry>
    </visual>
    <collision>
      <origin xyz="0 0 0.14" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.052" length="0.07" />
      </geometry>
    </collision>
    <visual>
      <origin xyz="0 0 0.17415" rpy="1.5707963267948966 0 0" />
      <geometry>
        <cylinder radius="0.056" length="0.124" />
      </geometry>
    </visual>
    <collision>
      <origin xyz="0 0 0.17415" rpy="1.5707963267948966 0 0" />
      <geometry>
        <cylinder radius="0.056" length="0.124" />
      </geometry>
    </collision>
  </link>
  <link name="link_5">
    <visual>
      <origin xyz="0 0 0.092" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.052" length="0.056" />
      </geometry>
    </visual>
    <collision>
      <origin xyz="0 0 0.092" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.052" length="0.056" />
      </geometry>
    </collision>
    <visual>
      <origin xyz="0 0.007 0.11985" rpy="1.5707963267948966 0 0" />
      <geometry>
        <cylinder radius="0.056" length="0.138" />
      </geometry>
    </visual>
    <collision>
      <origin xyz="0 0.007 0.11985" rpy="1.5707963267948966 0 0" />
      <geometry>
        <cylinder radius="0.056" length="0.138" />
      </geometry>
    </collision>
  </link>
  <link name="link_6">
    <visual>
      <origin xyz="0 0 0.096" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.048" length="0.041" />
      </geometry>
    </visual>
    <collision>
      <origin xyz="0 0 0.096" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.048" length="0.041" />
      </geometry>
    </collision>
  </link>
  <link name="tool">
    <visual>
      <origin xyz="0 0 0.03" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.035" length="0.06" />
      </geometry>
    </visual>
    <collision>
      <origin xyz="0 0 0.03" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.035" length="0.06" />
      </geometry>
    </collision>
    <visual>
      <origin xyz="0 0 0.13" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.006" length="0.14" />
      </geometry>
    </visual>
    <collision>
      <origin xyz="0 0 0.13" rpy="0 0 0" />
      <geometry>
        <cylinder radius="0.006" length="0.14" />
      </geometry>
    </collision>
  </link>
  <joint name="link_1_joint" type="revolute">
    <parent link="base" />
    <child link="link_1" />
    <origin xyz="0 0 0" rpy="0 0 3.141592653589793" />
    <axis xyz="0 0 1" />
    <limit lower="-6.283185307179586" upper="6.283185307179586" velocity="2.0943951023931953" effort="150" />
  </joint>
  <joint name="link_2_joint" type="revolute">
    <parent link="link_1" />
    <child link="link_2" />
    <origin xyz="0 0 0.1807" rpy="1.5707963267948966 0 0.0" />
    <axis xyz="0 0 1" />
    <limit lower="-6.283185307179586" upper="6.283185307179586" velocity="2.0943951023931953" effort="150" />
  </joint>
  <joint name="link_3_joint" type="revolute">
    <parent link="link_2" />
    <child link="link_3" />
    <origin xyz="-0.6127 0 0" rpy="0 0 0.0" />
    <axis xyz="0 0 1" />
    <limit lower="-3.141592653589793" upper="3.141592653589793" velocity="3.141592653589793" effort="150" />
  </joint>
  <joint name="link_4_joint" type="revolute">
    <parent link="link_3" />
    <child link="link_4" />
    <origin xyz="-0.57155 0 0" rpy="0 0 0.0" />
    <axis xyz="0 0 1" />
    <limit lower="-6.283185307179586" upper="6.283185307179586" velocity="3.141592653589793" effort="150" />
  </joint>
  <joint name="link_5_joint" type="revolute">
    <parent link="link_4" />
    <child link="link_5" />
    <origin xyz="0 0 0.17415" rpy="1.5707963267948966 0 0.0" />
    <axis xyz="0 0 1" />
    <limit lower="-6.283185307179586" upper="6.283185307179586" velocity="3.141592653589793" effort="150" />
  </joint>
  <joint name="link_6_joint" type="revolute">
    <parent link="link_5" />
    <child link="link_6" />
    <origin xyz="0 0 0.11985" rpy="-1.5707963267948966 0 0.0" />
    <axis xyz="0 0 1" />
    <limit lower="-6.283185307179586" upper="6.283185307179586" velocity="3.141592653589793" effort="150" />
  </joint>
  <joint name="tool_joint" type="fixed">
    <parent link="link_6" />
    <child link="tool" />
    <origin xyz="0 0 0.11655" rpy="0 0 0" />
  </joint>
</robot>
