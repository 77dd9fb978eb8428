//! Finds tomato flowers, fruit and diseased leaves in RGB-D frames, and turns them into pick and spray goals.
//!
//! A frame goes one way: [`camera`], [`detect`] and [`locate`] (together, [`perception`]), then [`world`], [`plan`],
//! [`journal`] and [`dispatch`] (together, [`pipeline`]). These stages are synchronous, know nothing of ROS, and take time as an argument.

#[cfg(feature = "ros")]
pub mod arm;
pub mod background;
pub mod calibrate;
pub mod camera;
pub mod config;
pub mod detect;
pub mod dispatch;
mod grid;
pub mod journal;
pub mod locate;
pub mod perception;
pub mod photo;
pub mod pipeline;
pub mod plan;
pub mod recording;
pub mod report;
#[cfg(feature = "ros")]
pub mod ros;
#[cfg(test)]
mod testing;
pub mod text;
pub mod track;
pub mod world;

/// Turns off ONNX Runtime's telemetry upload, which only an environment variable stops in time.
///
/// # Safety
/// As for [`std::env::set_var`]: call it at the start of `main`, before any other thread exists.
#[expect(unsafe_code)]
pub unsafe fn disable_telemetry() {
    unsafe { std::env::set_var("ORT_DISABLE_TELEMETRY", "1") };
}

/// Ends a command: any error becomes one line on stderr. A reader that stops early, as `head` does, is no error.
pub fn exit_code(result: anyhow::Result<()>) -> std::process::ExitCode {
    let is_closed_pipe = |error: &anyhow::Error| {
        error.downcast_ref::<std::io::Error>().is_some_and(|e| e.kind() == std::io::ErrorKind::BrokenPipe)
    };
    match result {
        Err(error) if !is_closed_pipe(&error) => {
            eprintln!("error: {}", format!("{error:#}").lines().next().unwrap_or_default());
            std::process::ExitCode::FAILURE
        }
        _ => std::process::ExitCode::SUCCESS,
    }
}
