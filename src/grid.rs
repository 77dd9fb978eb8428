//! Things by place, so that a frame costs the same however many are mapped.

use std::collections::{HashMap, VecDeque};

use nalgebra::Point3;

/// In metres.
const CELL: f64 = 1.0;

type Cell = [i64; 3];

fn cell(point: &Point3<f64>) -> Cell {
    point.map(|metres| (metres / CELL).floor() as i64).into()
}

fn cells_near(centre: &Point3<f64>, range: f64) -> impl Iterator<Item = Cell> + use<> {
    let [low, high] = [-range, range].map(|step| cell(&centre.map(|metres| metres + step)));
    let span = move |axis: usize| low[axis]..=high[axis];
    span(0).flat_map(move |x| span(1).flat_map(move |y| span(2).map(move |z| [x, y, z])))
}

pub trait Placed {
    fn place(&self) -> Point3<f64>;
}

pub struct Grid<T> {
    cells: HashMap<Cell, Vec<T>>,
    /// Every cell, in the order in which they are next looked over.
    rota: VecDeque<Cell>,
}

impl<T> Default for Grid<T> {
    fn default() -> Self {
        Self { cells: HashMap::new(), rota: VecDeque::new() }
    }
}

impl<T: Placed> Grid<T> {
    pub fn all(&self) -> impl Iterator<Item = &T> {
        self.rota.iter().flat_map(|cell| &self.cells[cell])
    }

    pub fn near(&self, centre: Point3<f64>, range: f64) -> impl Iterator<Item = &T> {
        let things = cells_near(&centre, range).filter_map(|cell| self.cells.get(&cell)).flatten();
        things.filter(move |thing| (thing.place() - centre).norm_squared() <= range * range)
    }

    pub fn insert(&mut self, thing: T) {
        let cell = cell(&thing.place());
        let add = || {
            self.rota.push_back(cell);
            Vec::new()
        };
        self.cells.entry(cell).or_insert_with(add).push(thing);
    }

    /// Removes and returns the wanted ones among the things that may be in range.
    pub fn take(&mut self, centre: &Point3<f64>, range: f64, wanted: impl Fn(&T) -> bool) -> Vec<T> {
        let mut taken = Vec::new();
        for cell in cells_near(centre, range) {
            if let Some(things) = self.cells.get_mut(&cell) {
                taken.extend(things.extract_if(.., |thing| wanted(thing)));
            }
        }
        taken
    }

    /// Looks over the next cell. Once a frame, that forgets the unwanted everywhere in the end.
    pub fn tidy(&mut self, keep: impl FnMut(&T) -> bool) {
        let Some(cell) = self.rota.pop_front() else { return };
        let mut things = self.cells.remove(&cell).unwrap_or_default();
        things.retain(keep);
        if !things.is_empty() {
            self.cells.insert(cell, things);
            self.rota.push_back(cell);
        }
    }
}
