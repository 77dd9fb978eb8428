//! Shapes as triangles, in Wavefront OBJ.

use std::f64::consts::{PI, TAU};
use std::fmt::Write;

use nalgebra::{Point3, UnitQuaternion, Vector3};

use super::texture::{ANTHER_CELL, STALK_CELL, cell_of, in_atlas};
use super::vine::PETAL;
use crate::shape::Shape;

/// A position, a normal and texture coordinates.
type Vertex = (Point3<f64>, Vector3<f64>, [f64; 2]);

#[derive(Default)]
pub struct Mesh {
    pub text: String,
    vertices: u32,
}

impl Mesh {
    /// Adds a surface that is given for both of its parameters from 0 to 1.
    fn sheet(&mut self, [columns, rows]: [u32; 2], at: impl Fn(f64, f64) -> Vertex) {
        for (row, column) in (0..=rows).flat_map(|row| (0..=columns).map(move |column| (row, column))) {
            let (p, normal, [u, v]) = at(f64::from(column) / f64::from(columns), f64::from(row) / f64::from(rows));
            let n = normal.normalize();
            let _ = writeln!(
                self.text,
                "v {:.4} {:.4} {:.4}\nvn {:.3} {:.3} {:.3}\nvt {u:.4} {v:.4}",
                p.x, p.y, p.z, n.x, n.y, n.z
            );
            if row > 0 && column > 0 {
                let last = self.vertices + row * (columns + 1) + column + 1;
                for [a, b, c] in
                    [[columns + 2, columns + 1, 0], [columns + 2, 0, 1]].map(|face| face.map(|back| last - back))
                {
                    let _ = writeln!(self.text, "f {a}/{a}/{a} {b}/{b}/{b} {c}/{c}/{c}");
                }
            }
        }
        self.vertices += (rows + 1) * (columns + 1);
    }

    /// A fruit of radius 1, a little ribbed and sunken at its calyx, which is at +z.
    pub fn fruit() -> Self {
        let mut mesh = Self::default();
        mesh.sheet([24, 14], |u, v| {
            let ((sin, cos), (ring, height)) = ((TAU * u).sin_cos(), (PI * (1.0 - v)).sin_cos());
            let (round, shoulder) = (Vector3::new(ring * cos, ring * sin, height), height.max(0.0).powi(2));
            let ribs = Vector3::new(-sin, cos, 0.0) * 0.25 * ring * shoulder * (6.0 * TAU * u).sin();
            ((round - Vector3::z() * 0.08 * shoulder.powi(8)).into(), round + ribs, [u, v])
        });
        mesh
    }

    /// An upright wall that faces -y, on which the texture repeats every `tile` metres.
    pub fn wall(corner: Point3<f64>, [width, height]: [f64; 2], tile: f64) -> Self {
        let mut mesh = Self::default();
        mesh.sheet([1, 1], |u, v| {
            (corner + Vector3::new(u * width, 0.0, v * height), -Vector3::y(), [u * width / tile, v * height / tile])
        });
        mesh
    }

    /// The stalks and blades among these shapes.
    pub fn foliage(shapes: &[Shape]) -> Self {
        let mut mesh = Self::default();
        for shape in shapes {
            match *shape {
                Shape::Fruit { .. } => {}
                Shape::Stalk { from, to, radius, colour, .. } => {
                    let turn = UnitQuaternion::face_towards(&(to - from), &Vector3::new(0.3, 1.0, 0.1));
                    let cell = if colour == PETAL { ANTHER_CELL } else { STALK_CELL };
                    mesh.sheet([if radius > 0.004 { 7 } else { 4 }, 1], |u, v| {
                        let out = turn * Vector3::new((TAU * u).cos(), (TAU * u).sin(), 0.0);
                        (from.lerp(&to, 1.04 * v - 0.02) + out * radius, out, in_atlas(cell, v, u))
                    });
                }
                // It folds along its midrib and droops at both ends.
                Shape::Blade { base, length, width, turn, skin, .. } => {
                    mesh.sheet([if length > 0.04 { 3 } else { 1 }, 2], |u, v| {
                        let (side, bend) = (2.0 * v - 1.0, u - 0.5);
                        let local = Vector3::new(
                            u * length,
                            side * width / 2.0,
                            0.07 * width * side.abs() + 0.2 * length * (0.25 - bend * bend),
                        );
                        (
                            base + turn * local,
                            turn * Vector3::new(1.1 * bend, -0.45 * side, 1.0),
                            in_atlas(cell_of(skin), u, v),
                        )
                    })
                }
            }
        }
        mesh
    }
}
