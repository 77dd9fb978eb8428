//! Pictures and pages for people.

pub mod draw;
mod page;
mod replay;

pub use page::render_page;
pub use replay::ReplayReport;
