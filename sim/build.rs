//! Links to the Gazebo that `./run` installs. Its libraries stay off the search path, where they would displace ROS's.

fn main() {
    println!("cargo::rerun-if-env-changed=TOMATOBOT_GAZEBO");
    if let (Ok(prefix), Ok(_)) = (std::env::var("TOMATOBOT_GAZEBO"), std::env::var("CARGO_FEATURE_GAZEBO")) {
        println!("cargo::rustc-link-search=native={prefix}/lib");
        println!("cargo::rustc-link-arg=-Wl,-rpath,{prefix}/lib");
    }
}
