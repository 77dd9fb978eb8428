//! A node's log. r2r writes only to the console, so each line is published on `/rosout` too.

use std::fmt::Display;
use std::panic::Location;
use std::time::{Duration, SystemTime};

use r2r::rcl_interfaces::msg::Log;
use r2r::{Publisher, QosProfile};

#[derive(Clone)]
pub struct Logger {
    name: String,
    rosout: Publisher<Log>,
}

impl Logger {
    pub fn of(node: &mut r2r::Node) -> r2r::Result<Self> {
        let as_in_rcl = QosProfile::default().keep_last(1000).transient_local().lifespan(Duration::from_secs(10));
        Ok(Self { name: node.logger().into(), rosout: node.create_publisher("/rosout", as_in_rcl)? })
    }

    #[track_caller]
    pub fn info(&self, line: impl Display) {
        r2r::log_info!(&self.name, "{line}");
        self.publish(Log::INFO as u8, line);
    }

    #[track_caller]
    pub fn warn(&self, line: impl Display) {
        r2r::log_warn!(&self.name, "{line}");
        self.publish(Log::WARN as u8, line);
    }

    #[track_caller]
    pub fn error(&self, line: impl Display) {
        r2r::log_error!(&self.name, "{line}");
        self.publish(Log::ERROR as u8, line);
    }

    #[track_caller]
    fn publish(&self, level: u8, line: impl Display) {
        let (place, now) = (Location::caller(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        let _ = self.rosout.publish(&Log {
            stamp: r2r::Clock::to_builtin_time(&now),
            level,
            name: self.name.clone(),
            msg: line.to_string(),
            file: place.file().into(),
            function: String::new(),
            line: place.line(),
        });
    }
}
