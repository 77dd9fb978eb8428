//! Pictures and pages for people.

pub mod draw;
mod page;
mod replay;
mod row;

pub use page::render_page;
pub use replay::ReplayReport;
pub use row::render_rows;
