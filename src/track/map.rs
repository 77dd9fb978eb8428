//! Targets by place, so that a frame costs the same however many are mapped.

use std::collections::{HashMap, VecDeque};

use nalgebra::Point3;

use super::Target;

/// In metres.
const CELL: f64 = 1.0;

type Cell = [i64; 3];

fn cell(point: &Point3<f64>) -> Cell {
    point.map(|metres| (metres / CELL).floor() as i64).into()
}

#[derive(Default)]
pub struct Map {
    cells: HashMap<Cell, Vec<Target>>,
    /// Every cell, in the order in which they are next looked over.
    rota: VecDeque<Cell>,
}

impl Map {
    fn cells_near(centre: &Point3<f64>, range: f64) -> impl Iterator<Item = Cell> + use<> {
        let [low, high] = [-range, range].map(|step| cell(&centre.map(|metres| metres + step)));
        let span = move |axis: usize| low[axis]..=high[axis];
        span(0).flat_map(move |x| span(1).flat_map(move |y| span(2).map(move |z| [x, y, z])))
    }

    pub fn all(&self) -> impl Iterator<Item = &Target> {
        self.rota.iter().flat_map(|cell| &self.cells[cell])
    }

    pub fn near(&self, centre: Point3<f64>, range: f64) -> impl Iterator<Item = &Target> {
        let targets = Self::cells_near(&centre, range).filter_map(|cell| self.cells.get(&cell)).flatten();
        targets.filter(move |target| (target.location.position - centre).norm() <= range)
    }

    pub fn insert(&mut self, target: Target) {
        let cell = cell(&target.location.position);
        let add = || {
            self.rota.push_back(cell);
            Vec::new()
        };
        self.cells.entry(cell).or_insert_with(add).push(target);
    }

    /// Removes and returns the wanted ones among the targets that may be in range.
    pub fn take(&mut self, centre: &Point3<f64>, range: f64, wanted: impl Fn(&Target) -> bool) -> Vec<Target> {
        let mut taken = Vec::new();
        for cell in Self::cells_near(centre, range) {
            if let Some(targets) = self.cells.get_mut(&cell) {
                taken.extend(targets.extract_if(.., |target| wanted(target)));
            }
        }
        taken
    }

    /// Looks over the next cell. Once a frame, that forgets the unwanted everywhere in the end.
    pub fn tidy(&mut self, keep: impl FnMut(&Target) -> bool) {
        let Some(cell) = self.rota.pop_front() else { return };
        let mut targets = self.cells.remove(&cell).unwrap_or_default();
        targets.retain(keep);
        if !targets.is_empty() {
            self.cells.insert(cell, targets);
            self.rota.push_back(cell);
        }
    }
}
