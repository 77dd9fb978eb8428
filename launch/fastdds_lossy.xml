<?xml version="1.0" encoding="UTF-8"?>
<!-- For compressed images over a network that loses packets, such as Wi-Fi; give it to every process.
     Each packet stands alone, so only a lost one is sent again, and within milliseconds. It is too slow for raw images. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>small_packets</transport_id>
      <type>UDPv4</type>
      <maxMessageSize>1400</maxMessageSize>
      <sendBufferSize>4194304</sendBufferSize>
      <receiveBufferSize>4194304</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="lossy_network" is_default_profile="true">
    <rtps>
      <useBuiltinTransports>false</useBuiltinTransports>
      <userTransports><transport_id>small_packets</transport_id></userTransports>
    </rtps>
  </participant>
  <data_writer profile_name="quick_repair" is_default_profile="true">
    <times><heartbeatPeriod><sec>0</sec><nanosec>20000000</nanosec></heartbeatPeriod></times>
  </data_writer>
  <!-- A goal that a broken network has held up for a second is dropped. In a namespace, add it: rq/left/pick/... -->
  <data_writer profile_name="rq/pick/_action/send_goalRequest">
    <times><heartbeatPeriod><sec>0</sec><nanosec>20000000</nanosec></heartbeatPeriod></times>
    <qos><lifespan><duration><sec>1</sec></duration></lifespan></qos>
  </data_writer>
  <data_writer profile_name="rq/spray/_action/send_goalRequest">
    <times><heartbeatPeriod><sec>0</sec><nanosec>20000000</nanosec></heartbeatPeriod></times>
    <qos><lifespan><duration><sec>1</sec></duration></lifespan></qos>
  </data_writer>
</profiles>
