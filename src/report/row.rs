//! The page that `journal` writes: ripeness, disease and doses along each row.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::render_page;
use crate::journal::Records;

/// The width of a drawing, in its own units.
const WIDTH: f64 = 1000.0;
/// A row is drawn in stretches of this many metres, and counted by the metre.
const STRETCH: f64 = 10.0;
/// Targets are in one row unless a gap this wide, in metres, runs between them.
const AISLE: f64 = 0.5;

struct Mark<'a> {
    /// A class, or a dose's product.
    name: &'a str,
    kind: &'static str,
    position: [f64; 3],
}

/// The finished page.
pub fn render_rows(name: &str, records: &Records) -> Result<String, minijinja::Error> {
    let mut frames = BTreeMap::<&str, Vec<Mark>>::new();
    for one in &records.map {
        let kind = if one.is_fruit { "fruit" } else { "patch" };
        frames.entry(&one.frame).or_default().push(Mark { name: &one.class, kind, position: one.position });
    }
    for dose in &records.doses {
        frames.entry(&dose.frame).or_default().push(Mark {
            name: &dose.product,
            kind: "dose",
            position: dose.centre.into(),
        });
    }
    let stretches: Vec<_> = frames.into_iter().flat_map(|(frame, marks)| stretches(frame, marks)).collect();
    let summary: Vec<_> = records.summary.to_string().lines().map(String::from).collect();
    render_page(
        include_str!("row.html"),
        json!({"name": name, "kind": records.kind, "summary": summary, "stretches": stretches}),
    )
}

fn span(marks: &[Mark], axis: usize) -> [f64; 2] {
    marks
        .iter()
        .fold([f64::MAX, f64::MIN], |[low, high], mark| [low.min(mark.position[axis]), high.max(mark.position[axis])])
}

/// Rows run along whichever of the frame's x and y is longer, not counting aisles.
fn stretches(frame: &str, mut marks: Vec<Mark>) -> Vec<Value> {
    let mut filled = |axis: usize| {
        marks.sort_by(|a, b| a.position[axis].total_cmp(&b.position[axis]));
        marks
            .windows(2)
            .map(|pair| pair[1].position[axis] - pair[0].position[axis])
            .filter(|&gap| gap < AISLE)
            .sum::<f64>()
    };
    let (along, across) = if filled(0) >= filled(1) { (0, 1) } else { (1, 0) };
    marks.sort_by(|a, b| a.position[across].total_cmp(&b.position[across]));
    let mut drawn = Vec::new();
    for row in marks.chunk_by_mut(|a, b| b.position[across] - a.position[across] < AISLE) {
        let (side, start) = (span(row, across).iter().sum::<f64>() / 2.0, span(row, along)[0].floor());
        row.sort_by(|a, b| a.position[along].total_cmp(&b.position[along]));
        let number = |mark: &Mark| ((mark.position[along] - start) / STRETCH) as u64;
        for stretch in row.chunk_by(|a, b| number(a) == number(b)) {
            let title = format!("{frame}, {} = {side:.1} m, along {}", ["x", "y"][across], ["x", "y"][along]);
            drawn.push(drawing(&title, stretch, along));
        }
    }
    drawn
}

fn drawing(title: &str, marks: &[Mark], along: usize) -> Value {
    let ([first, last], [bottom, top]) = (span(marks, along), span(marks, 2));
    let (left, metres) = (first.floor(), (last.floor() - first.floor()) as usize + 1);
    let scale = WIDTH / (metres as f64).max(3.0);
    let place = |mark: &Mark| [(mark.position[along] - left) * scale, (top - mark.position[2]) * scale + 25.0];
    let counts = |(kind, name): (&str, &str)| {
        let mut counts = vec![0; metres];
        let own = marks.iter().filter(|mark| (mark.kind, mark.name) == (kind, name));
        own.for_each(|mark| counts[((mark.position[along] - left) as usize).min(metres - 1)] += 1);
        json!({"name": name, "kind": kind, "counts": counts})
    };
    json!({
        "title": title,
        "height": (top - bottom) * scale + 40.0,
        "ticks": (0..metres).map(|metre| [left + metre as f64, metre as f64 * scale]).collect::<Vec<_>>(),
        "marks": marks.iter().map(|mark| json!({"at": place(mark), "name": mark.name, "kind": mark.kind})).collect::<Vec<_>>(),
        "classes": marks.iter().map(|mark| (mark.kind, mark.name)).collect::<BTreeSet<_>>().into_iter().map(counts).collect::<Vec<_>>(),
    })
}
