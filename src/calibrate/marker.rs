//! The printed marker: a grid of dots on an A4 or Letter page. Its corner dots are rings, and so is the second dot.
//!
//! Its frame has the origin at the first dot, x along the rows, y down the page and z into it.

use image::{GrayImage, Luma};
use nalgebra::Point3;

/// Dots in a row.
pub const COLUMNS: usize = 8;
/// Rows.
pub const ROWS: usize = 6;
/// From one dot to the next, in metres.
pub const SPACING: f64 = 0.03;
/// The page's width and height, in metres.
pub const PAGE: [f64; 2] = [0.27, 0.2];
const RADIUS: f64 = 0.009;
const HOLE: f64 = 0.0045;
/// The numbers of the corner dots, clockwise on the page.
pub(super) const CORNERS: [usize; 4] = [0, COLUMNS - 1, COLUMNS * ROWS - 1, COLUMNS * (ROWS - 1)];

/// The centre of each dot, row by row.
pub fn dots() -> impl Iterator<Item = Point3<f64>> {
    (0..COLUMNS * ROWS).map(dot)
}

pub(super) fn dot(number: usize) -> Point3<f64> {
    Point3::new((number % COLUMNS) as f64, (number / COLUMNS) as f64, 0.0) * SPACING
}

pub(super) fn is_ring(number: usize) -> bool {
    number == 1 || CORNERS.contains(&number)
}

/// From the page's corner to the first dot.
pub fn margin() -> [f64; 2] {
    let last = dot(CORNERS[2]);
    [(PAGE[0] - last.x) / 2.0, (PAGE[1] - last.y) / 2.0]
}

/// Whether a point of the marker's plane is black.
pub fn is_inked([x, y]: [f64; 2]) -> bool {
    let [column, row] = [(x, COLUMNS), (y, ROWS)].map(|(at, count)| ((at / SPACING).round() as usize).min(count - 1));
    let number = row * COLUMNS + column;
    let distance = (Point3::new(x, y, 0.0) - dot(number)).norm();
    distance < RADIUS && !(is_ring(number) && distance < HOLE)
}

/// The page at ten pixels a millimetre.
pub fn image() -> GrayImage {
    let ([width, height], margin) = (PAGE.map(|metres| (metres * 1e4).round() as u32), margin());
    let place = |pixel: u32, axis: usize| (f64::from(pixel) + 0.5) / 1e4 - margin[axis];
    GrayImage::from_fn(width, height, |x, y| Luma([if is_inked([place(x, 0), place(y, 1)]) { 0 } else { 255 }]))
}

/// The page at its true size.
pub fn svg() -> String {
    let ([width, height], [left, top]) = (PAGE.map(|metres| metres * 1e3), margin());
    let circles = dots().enumerate().map(|(number, centre)| {
        let (x, y) = ((left + centre.x) * 1e3, (top + centre.y) * 1e3);
        let circle =
            |radius: f64, fill| format!("<circle cx='{x:.1}' cy='{y:.1}' r='{:.1}' fill='{fill}'/>\n", radius * 1e3);
        circle(RADIUS, "black") + &if is_ring(number) { circle(HOLE, "white") } else { String::new() }
    });
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width:.0}mm' height='{height:.0}mm' viewBox='0 0 {width:.0} {height:.0}'>\n\
         <rect width='100%' height='100%' fill='white'/>\n{}</svg>\n",
        circles.collect::<String>()
    )
}
