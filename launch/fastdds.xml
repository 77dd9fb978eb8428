<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS's default shared memory is smaller than one image, so most best-effort frames are lost.
     Name this file in FASTRTPS_DEFAULT_PROFILES_FILE for the camera driver and for the node. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>this_host</transport_id>
      <type>SHM</type>
      <segment_size>67108864</segment_size>
      <maxMessageSize>4194304</maxMessageSize>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>other_hosts</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <useBuiltinTransports>false</useBuiltinTransports>
      <userTransports>
        <transport_id>this_host</transport_id>
        <transport_id>other_hosts</transport_id>
      </userTransports>
    </rtps>
  </participant>
  <!-- A goal that a broken network has held up for a second is dropped. In a namespace, add it: rq/left/pick/... -->
  <data_writer profile_name="rq/pick/_action/send_goalRequest">
    <qos><lifespan><duration><sec>1</sec></duration></lifespan></qos>
  </data_writer>
  <data_writer profile_name="rq/spray/_action/send_goalRequest">
    <qos><lifespan><duration><sec>1</sec></duration></lifespan></qos>
  </data_writer>
</profiles>
