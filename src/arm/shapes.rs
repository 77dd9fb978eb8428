//! A URDF's collision geometry as convex shapes.

use std::f64::consts::FRAC_PI_2;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nalgebra::{Isometry3, Vector3};
use parry3d_f64::math::{Pose, Rotation, Vector};
use parry3d_f64::shape::SharedShape;
use urdf_rs::Geometry;

/// One solid of a link.
pub struct Body {
    /// Its link's number in the model.
    pub link: usize,
    /// Its place on that link.
    pub offset: Isometry3<f64>,
    /// A mesh is its convex hull.
    pub shape: SharedShape,
}

/// For the collision library.
pub fn to_vector(vector: &Vector3<f64>) -> Vector {
    Vector::new(vector.x, vector.y, vector.z)
}

/// For the collision library.
pub fn to_pose(pose: &Isometry3<f64>) -> Pose {
    Pose::from_parts(to_vector(&pose.translation.vector), Rotation::from_array(pose.rotation.coords.into()))
}

impl Body {
    /// Meshes with a relative name are looked for in `folder`.
    pub(super) fn new(link: usize, collision: &urdf_rs::Collision, folder: &Path) -> Result<Self> {
        let ([x, y, z], [roll, pitch, yaw]) = (collision.origin.xyz.0, collision.origin.rpy.0);
        let origin =
            Isometry3::from_parts([x, y, z].into(), nalgebra::UnitQuaternion::from_euler_angles(roll, pitch, yaw));
        // A URDF's cylinder stands along z, and the library's along y.
        let upright = origin * Isometry3::rotation(Vector3::x() * FRAC_PI_2);
        let (offset, shape) = match &collision.geometry {
            Geometry::Box { size } => (origin, SharedShape::cuboid(size[0] / 2.0, size[1] / 2.0, size[2] / 2.0)),
            Geometry::Cylinder { radius, length } => (upright, SharedShape::cylinder(length / 2.0, *radius)),
            Geometry::Capsule { radius, length } => (origin, SharedShape::capsule_z(length / 2.0, *radius)),
            Geometry::Sphere { radius } => (origin, SharedShape::ball(*radius)),
            Geometry::Mesh { filename, scale } => {
                let scale = Vector::from_array(scale.as_ref().map_or([1.0; 3], |scale| scale.0));
                (origin, hull(filename, scale, folder).with_context(|| format!("cannot use the mesh {filename}"))?)
            }
        };
        Ok(Self { link, offset, shape })
    }
}

fn hull(name: &str, scale: Vector, folder: &Path) -> Result<SharedShape> {
    let scene = mesh_loader::Loader::default().load(find(name, folder)?)?;
    let corners = scene.meshes.iter().flat_map(|mesh| &mesh.vertices);
    let corners: Vec<_> = corners.map(|corner| Vector::from_array(corner.map(f64::from)) * scale).collect();
    ensure!(corners.len() > 3 && corners.iter().all(|corner| corner.is_finite()), "it is no solid");
    SharedShape::convex_hull(&corners).context("it is no solid")
}

fn find(name: &str, folder: &Path) -> Result<PathBuf> {
    let Some(in_package) = name.strip_prefix("package://") else {
        return Ok(folder.join(name.trim_start_matches("file://")));
    };
    let prefixes = std::env::var_os("AMENT_PREFIX_PATH").unwrap_or_default();
    let mut places = std::env::split_paths(&prefixes).map(|prefix| prefix.join("share").join(in_package));
    places.find(|path| path.exists()).context("no package in AMENT_PREFIX_PATH has it")
}
