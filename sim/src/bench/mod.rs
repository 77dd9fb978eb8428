//! Seeded benchmarks of locating, tracking and planning against ground truth. Each prints one line of JSON.

mod planning;
mod positions;
mod shot;
mod tracking;
mod trusses;
mod ways;

pub use planning::Planning;
pub use positions::Positions;
pub use tracking::Tracking;
pub use ways::Ways;

/// The value that this share of them is below.
pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get((share * values.len() as f64) as usize).map_or(f64::NAN, |&value| rounded(value))
}

fn percent(count: usize, of: usize) -> f64 {
    rounded(100.0 * count as f64 / of as f64)
}

pub fn rounded(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
}
